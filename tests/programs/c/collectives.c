#include "check.h"

enum { MOST = 64, LONG = 20000 };

/* Writes one number's digits after the other's, so the order of the operands shows. */
static void append(void *from, void *into, int *count, MPI_Datatype *type) {
  long *a = from, *b = into;
  (void)type;
  for (int i = 0; i < *count; i++) {
    long shift = 10;
    while (shift <= b[i]) shift *= 10;
    b[i] += a[i] * shift;
  }
}

static long digits(int ranks) { return ranks ? digits(ranks - 1) * 10 + (ranks - 1) % 9 + 1 : 0; }

static void reductions(void) {
  static double values[LONG];
  long own = me % 9 + 1, result = 0;
  MPI_Op op;
  MPI_Op_create(append, 0, &op);
  MPI_Allreduce(&own, &result, 1, MPI_LONG, op, WORLD);
  CHECK(result == digits(size));
  MPI_Reduce(&own, &result, 1, MPI_LONG, op, size - 1, WORLD);
  CHECK(result == digits(size));
  MPI_Scan(&own, &result, 1, MPI_LONG, op, WORLD);
  CHECK(result == digits(me + 1));
  MPI_Exscan(&own, &result, 1, MPI_LONG, op, WORLD);
  CHECK(me == 0 || result == digits(me));
  MPI_Op_free(&op);

  for (int i = 0; i < LONG; i++) values[i] = i + me;
  MPI_Allreduce(MPI_IN_PLACE, values, LONG, MPI_DOUBLE, MPI_SUM, WORLD);
  for (int i = 0; i < LONG; i++) CHECK(values[i] == i * size + size * (size - 1) / 2);
  struct { long double value; int rank; } pair = {me == 1 ? 2.5L : 1.0L, me};
  MPI_Allreduce(MPI_IN_PLACE, &pair, 1, MPI_LONG_DOUBLE_INT, MPI_MAXLOC, WORLD);
  CHECK(pair.value == 2.5L && pair.rank == 1);
#if !defined OPEN_MPI && !defined MPICH_VERSION
  /* 1.5 + 0.25, the least doubled, a tie that goes to even, an overflow, and -2 + 1 */
  unsigned short left[] = {0x3e00, 1, 0x6801, 0x7bff, 0xc000}, right[] = {0x3400, 1, 0x3c00, 0x7bff, 0x3c00};
  MPI_Reduce_local(left, right, 5, MPI_REAL2, MPI_SUM);
  CHECK(right[0] == 0x3f00 && right[1] == 2 && right[2] == 0x6802 && right[3] == 0x7c00 && right[4] == 0xbc00);
#endif

  int all[MOST], share;
  for (int i = 0; i < size; i++) all[i] = i;
  MPI_Reduce_scatter_block(all, &share, 1, MPI_INT, MPI_SUM, WORLD);
  CHECK(share == me * size);
}

static void even(void) {
  static int block[LONG];
  int all[MOST], other[MOST], own;
  MPI_Request request;
  for (int root = 0; root < size; root++) {
    block[LONG - 1] = me;
    MPI_Ibcast(block, LONG, MPI_INT, root, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(block[LONG - 1] == root);
    MPI_Gather(&me, 1, MPI_INT, all, 1, MPI_INT, root, WORLD);
    MPI_Scatter(all, 1, MPI_INT, &own, 1, MPI_INT, root, WORLD);
    CHECK(own == me);
  }
  all[me] = me * me;
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
  for (int i = 0; i < size; i++) all[i] += 1000 * me;
  MPI_Alltoall(all, 1, MPI_INT, other, 1, MPI_INT, WORLD);
  for (int i = 0; i < size; i++) CHECK(other[i] == me * me + 1000 * i);
}

/* Rank i has i % 3 items, and the parts lie in reverse order. */
static void varying(void) {
  int counts[MOST], mine[MOST], places[MOST], all[2 * MOST], other[2 * MOST], own[2] = {me, -me};
  for (int i = 0; i < size; i++) counts[i] = i % 3, mine[i] = me % 3, places[i] = 2 * (size - 1 - i);
  MPI_Allgatherv(own, me % 3, MPI_INT, all, counts, places, MPI_INT, WORLD);
  MPI_Gatherv(own, me % 3, MPI_INT, other, counts, places, MPI_INT, 1, WORLD);
  for (int i = 0; i < size; i++)
    for (int k = 0; k < counts[i]; k++) CHECK(all[places[i] + k] == (k ? -i : i) && (me != 1 || other[places[i] + k] == (k ? -i : i)));
  own[0] = own[1] = 77;
  MPI_Scatterv(all, counts, places, MPI_INT, own, me % 3, MPI_INT, 0, WORLD);
  CHECK(own[0] == (me % 3 ? me : 77) && own[1] == (me % 3 == 2 ? -me : 77));
  MPI_Alltoallv(all, counts, places, MPI_INT, other, mine, places, MPI_INT, WORLD);
  for (int i = 0; i < size; i++) CHECK(me % 3 == 0 || other[places[i]] == me);
}

static void checks(void) { reductions(), even(), varying(); }
