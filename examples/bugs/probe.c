// Rank 0 probes any source for a size, and then receives from any source. The two may meet different messages.
//
//   rankfall mpicc -g probe.c -o probe
//   rankfall check -n 3 -- ./probe
//
// Compile it with -DFIXED for the cure.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, size, total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank > 0) {
    int *found = calloc(rank, sizeof(int));
    sleep(rank); // A worker that finds more takes longer.
    MPI_Send(found, rank, MPI_INT, 0, 0, MPI_COMM_WORLD);
    free(found);
  }
  for (int worker = 1; rank == 0 && worker < size; worker++) {
    MPI_Status status;
    int count, source = MPI_ANY_SOURCE;
    MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
#ifdef FIXED
    source = status.MPI_SOURCE;
#endif
    int *found = malloc(count * sizeof(int));
    MPI_Recv(found, count, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    total += count;
    free(found);
  }
  if (rank == 0) printf("%d found\n", total);
  return MPI_Finalize();
}
