implicit none
include "mpif.h"
integer :: half, copy, requests(2), status(MPI_STATUS_SIZE)
include "checks.inc"
end
