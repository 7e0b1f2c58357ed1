// Each pair of ranks has a tag of its own. Past a few hundred ranks, that is more than some libraries have.
//
//   rankfall mpicc -g tags.c -o tags
//   rankfall check -n 256 --set job.stack=intel-2021.11 -- ./tags
//
// Compile it with -DFIXED for the cure.
#include <mpi.h>
#include <stdio.h>

enum { FIELDS = 10 };

static int tag(int from, int to, int field, int size) {
#ifdef FIXED
  (void)from, (void)to, (void)size; // A message's envelope already has both ranks.
  return field;
#else
  return (from * size + to) * FIELDS + field;
#endif
}

int main(int argc, char **argv) {
  int rank, size, got;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (int field = 0; field < FIELDS; field++) {
    int out = tag(rank, right, field, size), in = tag(left, rank, field, size);
    MPI_Sendrecv(&rank, 1, MPI_INT, right, out, &got, 1, MPI_INT, left, in, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (rank == 0) printf("%d fields from rank %d\n", FIELDS, got);
  return MPI_Finalize();
}
