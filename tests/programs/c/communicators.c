#include "check.h"

static int deleted;

static int count_deletion(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)extra;
  deleted += *(int *)value;
  return MPI_SUCCESS;
}

static void attributes(void) {
  int key, one = 1, flag, *found;
  MPI_Comm first, second;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, NULL);
  MPI_Comm_dup(WORLD, &first);
  MPI_Comm_set_attr(first, key, &one);
  MPI_Comm_dup(first, &second);
  MPI_Comm_get_attr(second, key, &found, &flag);
  CHECK(flag && found == &one);
  MPI_Comm_free(&first), MPI_Comm_free(&second), MPI_Comm_free_keyval(&key);
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &found, &flag);
  CHECK(deleted == 2 && flag && *found >= 32767);
}

/* The even ranks and the odd ones, each in falling order. */
static void halves(void) {
  MPI_Comm half, between, merged;
  MPI_Group group, world;
  int rank, remote, sum, expected = 0, first = 0, leader, last_even = (size - 1) & ~1, last_odd = (size & ~1) - 1;
  MPI_Comm_split(WORLD, me % 2, -me, &half);
  MPI_Comm_group(half, &group), MPI_Comm_group(WORLD, &world);
  MPI_Group_translate_ranks(group, 1, &first, world, &leader);
  CHECK(leader == (me % 2 ? last_odd : last_even));
  MPI_Intercomm_create(half, 0, WORLD, me % 2 ? last_even : last_odd, 5, &between);
  MPI_Comm_remote_size(between, &remote);
  MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, between);
  for (int other = 1 - me % 2; other < size; other += 2) expected += other;
  CHECK(sum == expected && remote == (size + me % 2) / 2);
  MPI_Intercomm_merge(between, me % 2, &merged);
  MPI_Comm_rank(merged, &rank);
  CHECK(rank == (me % 2 ? remote : 0) + (leader - me) / 2);
  MPI_Group_free(&group), MPI_Group_free(&world);
  MPI_Comm_free(&half), MPI_Comm_free(&between), MPI_Comm_free(&merged);
}

static void ring(void) {
  MPI_Comm grid;
  int below, above, out[2] = {me, -me}, in[2], dims[2] = {0, 0};
  MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &grid);
  MPI_Cart_shift(grid, 0, 1, &below, &above);
  MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid);
  CHECK(below == left && above == right && in[0] == -left && in[1] == right);
  MPI_Dims_create(12, 2, dims);
  CHECK(dims[0] == 4 && dims[1] == 3);
  MPI_Comm_free(&grid);
}

static void checks(void) { attributes(), halves(), ring(); }
