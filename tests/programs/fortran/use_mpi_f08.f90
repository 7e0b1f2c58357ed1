use mpi_f08
implicit none
type(MPI_Comm) :: half, copy
type(MPI_Request) :: requests(2)
type(MPI_Status) :: status
include "checks.inc"
end
