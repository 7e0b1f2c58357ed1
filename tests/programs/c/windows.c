#include "check.h"

static void active(void) {
  int cells[4] = {0}, got;
  MPI_Win window;
  MPI_Group world, from, to;
  MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&me, 1, MPI_INT, right, 1, 1, MPI_INT, window);
  MPI_Accumulate(&me, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  CHECK(cells[1] == left && cells[2] == (me ? 0 : size * (size - 1) / 2));

  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 1, &left, &from), MPI_Group_incl(world, 1, &right, &to);
  MPI_Win_post(from, 0, window), MPI_Win_start(to, 0, window);
  MPI_Get(&got, 1, MPI_INT, right, 1, 1, MPI_INT, window);
  MPI_Win_complete(window), MPI_Win_wait(window);
  CHECK(got == me);
  MPI_Group_free(&world), MPI_Group_free(&from), MPI_Group_free(&to);
  MPI_Win_free(&window);
}

/* Without the lock, two ranks would add to the same old value. */
static void passive(void) {
  long *counter, seen, one = 1;
  MPI_Win window;
  MPI_Win_allocate(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &counter, &window);
  counter[0] = counter[1] = 0;
  MPI_Barrier(WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Get(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
  MPI_Win_flush(0, window);
  seen++;
  MPI_Put(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
  MPI_Win_unlock(0, window);
  MPI_Barrier(WORLD);
  MPI_Win_lock_all(0, window);
  MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, 1, MPI_SUM, window);
  MPI_Win_unlock_all(window);
  MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_LONG, MPI_SUM, WORLD);
  CHECK(seen == size * (size - 1) / 2 && (me || (counter[0] == size && counter[1] == size)));
  MPI_Win_free(&window);
}

static void shared(void) {
  MPI_Comm node;
  MPI_Win window;
  MPI_Aint length;
  volatile int *own, *first;
  int rank, unit;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, &own, &window);
  MPI_Win_shared_query(window, 0, &length, &unit, &first);
  *own = 0;
  MPI_Barrier(node);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
  while (rank > 0 && first[rank - 1] == 0) MPI_Win_sync(window);
  *own = rank > 0 ? first[rank - 1] + 1 : 1;
  MPI_Win_unlock_all(window);
  CHECK(*own == rank + 1);
  MPI_Win_free(&window), MPI_Comm_free(&node);
}

static void checks(void) { active(), passive(), shared(); }
