/* Sums for ten rounds, and goes on without any rank that dies. It needs ULFM. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
  MPI_Comm comm = MPI_COMM_WORLD, fewer;
  MPI_Group dead;
  int rank, one = 1, alive = 0, lost = 0, count;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int round = 0; round < 10;) {
    int worked = MPI_Allreduce(&one, &alive, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
    if (!worked) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &worked) == MPI_SUCCESS && worked) {
      round++;
      continue;
    }
    MPIX_Comm_failure_ack(comm);
    MPIX_Comm_failure_get_acked(comm, &dead);
    MPI_Group_size(dead, &count);
    lost += count;
    MPIX_Comm_shrink(comm, &fewer);
    if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
    comm = fewer;
  }
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) printf("%d alive, %d lost\n", alive, lost);
  return MPI_Finalize();
}
