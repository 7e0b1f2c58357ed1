// A halo exchange in which every rank sends before it receives. It works while the halo is sent eagerly.
//
//   rankfall mpicc -g halo.c -o halo
//   rankfall check -n 4 -- ./halo
//
// Compile it with -DFIXED for the cure.
#include <mpi.h>
#include <stdio.h>

enum { WIDTH = 16 };

int main(int argc, char **argv) {
  int rank, size;
  double edge[WIDTH], halo[WIDTH];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;
  for (int i = 0; i < WIDTH; i++) edge[i] = rank;
#ifdef FIXED
  MPI_Sendrecv(edge, WIDTH, MPI_DOUBLE, right, 0, halo, WIDTH, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
#else
  MPI_Send(edge, WIDTH, MPI_DOUBLE, right, 0, MPI_COMM_WORLD);
  MPI_Recv(halo, WIDTH, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
  if (rank == 0) printf("the halo is from rank %g\n", halo[0]);
  return MPI_Finalize();
}
