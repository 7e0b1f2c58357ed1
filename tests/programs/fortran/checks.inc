! The body of each program here. It prints "ok" once if every check holds at every rank.
integer :: me, ranks, code, total, key, found, count, length, sent(4), received(4)
integer(kind=MPI_ADDRESS_KIND) :: value
logical :: flag
character(len=MPI_MAX_OBJECT_NAME) :: name

call MPI_Init(code)
call MPI_Comm_rank(MPI_COMM_WORLD, me, code)
call MPI_Comm_size(MPI_COMM_WORLD, ranks, code)
total = me + 1
call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, code)
if (total /= ranks * (ranks + 1) / 2) error stop "allreduce"

sent = me
call MPI_Irecv(received, 4, MPI_INTEGER, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, requests(1), code)
call MPI_Isend(sent, 3, MPI_INTEGER, mod(me + 1, ranks), 3, MPI_COMM_WORLD, requests(2), code)
call MPI_Waitany(1, requests, found, status, code)
call MPI_Get_count(status, MPI_INTEGER, count, code)
call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, code)
if (count /= 3 .or. received(3) /= mod(me + ranks - 1, ranks)) error stop "ring"

value = 0
call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, value, code)
call MPI_Comm_split(MPI_COMM_WORLD, mod(me, 2), me, half, code)
call MPI_Comm_set_attr(half, key, 42_MPI_ADDRESS_KIND, code)
call MPI_Comm_dup(half, copy, code)
call MPI_Comm_get_attr(copy, key, value, flag, code)
if (.not. flag .or. value /= 42) error stop "attribute"
call MPI_Comm_set_name(copy, "a copy  ", code)
call MPI_Comm_get_name(copy, name, length, code)
if (name /= "a copy" .or. length /= 6) error stop "name"

if (me == 0) print "(a)", "ok"
call MPI_Finalize(code)
