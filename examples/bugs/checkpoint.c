// The checkpoint is written over the last one, so a job that dies just then has neither.
//
//   rankfall mpicc -g checkpoint.c -o checkpoint
//   rankfall check -n 2 --result '^energy' --restart -- ./checkpoint
//
// Compile it with -DFIXED for the cure.
#include <mpi.h>
#include <stdio.h>

static struct { long step, energy; } state;

static void save(void) {
#ifdef FIXED
  FILE *file = fopen("state.new", "wb");
#else
  FILE *file = fopen("state", "wb");
#endif
  fwrite(&state, sizeof state, 1, file);
  fclose(file);
#ifdef FIXED
  rename("state.new", "state");
#endif
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  FILE *file = rank == 0 ? fopen("state", "rb") : NULL;
  if (file) {
    if (fread(&state, sizeof state, 1, file) != 1) puts("the checkpoint is short");
    fclose(file);
  }
  MPI_Bcast(&state, 2, MPI_LONG, 0, MPI_COMM_WORLD);
  while (state.step < 6) {
    long own = state.step + rank, all;
    MPI_Allreduce(&own, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    state.energy += all;
    if (++state.step % 2 == 0 && rank == 0) save();
  }
  if (rank == 0) printf("energy %ld\n", state.energy);
  return MPI_Finalize();
}
