/* What the programs here share. Each is correct MPI, and prints "ok" once if every check holds at every rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition)                                                              \
  do {                                                                                \
    if (!(condition)) {                                                               \
      printf("rank %d: %s:%d: %s\n", me, __FILE__, __LINE__, #condition);             \
      MPI_Abort(WORLD, 1);                                                            \
    }                                                                                 \
  } while (0)

static int me, size, left, right;

static void checks(void);

static inline int class_of(int code) {
  int class;
  MPI_Error_class(code, &class);
  return class;
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(WORLD, &me);
  MPI_Comm_size(WORLD, &size);
  CHECK(provided >= MPI_THREAD_FUNNELED && argv[argc] == NULL);
  left = (me + size - 1) % size, right = (me + 1) % size;
  checks();
  MPI_Barrier(WORLD);
  if (me == 0) puts("ok");
  return MPI_Finalize();
}
