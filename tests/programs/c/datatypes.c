#include <stddef.h>

#include "check.h"

static void column(void) {
  double matrix[4][5], in[4];
  MPI_Datatype type;
  for (int i = 0; i < 20; i++) matrix[i / 5][i % 5] = 100 * me + i;
  MPI_Type_vector(4, 1, 5, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(&matrix[0][2], 1, type, right, 0, in, 4, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 4; i++) CHECK(in[i] == 100 * left + 5 * i + 2);

  int integers, addresses, types, combiner, given[3];
  MPI_Aint none;
  MPI_Datatype old;
  MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  MPI_Type_get_contents(type, 3, 0, 1, given, &none, &old);
  CHECK(combiner == MPI_COMBINER_VECTOR && integers == 3 && given[2] == 5 && old == MPI_DOUBLE);
  MPI_Type_free(&type);
}

static void structure(void) {
  struct particle { double mass; char kind; } out[2] = {{1.5, 'a'}, {me, 'b'}}, in[3];
  MPI_Aint places[] = {offsetof(struct particle, mass), offsetof(struct particle, kind)}, lower, extent;
  MPI_Datatype type;
  MPI_Status status;
  int elements;
  MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
  MPI_Type_commit(&type);
  MPI_Type_get_extent(type, &lower, &extent);
  MPI_Sendrecv(out, 2, type, right, 0, in, 3, type, left, 0, WORLD, &status);
  MPI_Get_elements(&status, type, &elements);
  CHECK(extent == sizeof *out && elements == 4 && in[1].mass == left && in[1].kind == 'b');
  MPI_Type_free(&type);
}

static void arrays(void) {
  int whole[6][4], packed[24], position = 0;
  MPI_Datatype part, cyclic;
  for (int i = 0; i < 24; i++) whole[i / 4][i % 4] = i;
  MPI_Type_create_subarray(2, (int[]){6, 4}, (int[]){2, 2}, (int[]){3, 1}, MPI_ORDER_C, MPI_INT, &part);
  MPI_Type_create_darray(2, 1, 1, (int[]){7}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2}, (int[]){2}, MPI_ORDER_C, MPI_INT, &cyclic);
  MPI_Type_commit(&part), MPI_Type_commit(&cyclic);
  MPI_Pack(whole, 1, part, packed, sizeof packed, &position, WORLD);
  MPI_Pack(whole, 1, cyclic, packed, sizeof packed, &position, WORLD);
  CHECK(position == 7 * sizeof(int) && !memcmp(packed, (int[]){13, 14, 17, 18, 2, 3, 6}, position));
  MPI_Type_free(&part), MPI_Type_free(&cyclic);

  unsigned char bytes[4];
  MPI_Aint at = 0;
  MPI_Pack_external("external32", &(int){0x01020304}, 1, MPI_INT, bytes, 4, &at);
  CHECK(at == 4 && bytes[0] == 1 && bytes[3] == 4);
}

static void checks(void) { column(), structure(), arrays(); }
