#include "check.h"

enum { LARGE = 300000 };

static void modes(void) {
  static int out[LARGE], in[LARGE];
  static char room[LARGE * sizeof(int) + MPI_BSEND_OVERHEAD];
  MPI_Buffer_attach(room, sizeof room);
  for (int mode = 0; mode < 3; mode++) {
    MPI_Request request;
    MPI_Status status;
    int count;
    for (int i = 0; i < LARGE; i++) out[i] = i + me + mode;
    MPI_Irecv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    (mode == 0 ? MPI_Send : mode == 1 ? MPI_Ssend : MPI_Bsend)(out, LARGE - mode, MPI_INT, right, mode, WORLD);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(request == MPI_REQUEST_NULL && status.MPI_SOURCE == left && status.MPI_TAG == mode && count == LARGE - mode);
    for (int i = 0; i < count; i++) CHECK(in[i] == i + left + mode);
    MPI_Barrier(WORLD);
  }
  void *given;
  int length;
  MPI_Buffer_detach(&given, &length);
  CHECK(given == room && length == sizeof room);
}

static void probes(void) {
  int out[3] = {me, 1, 2}, in[3], found = 0, count;
  MPI_Request request;
  MPI_Status status;
  MPI_Message message;
  MPI_Isend(out, 3, MPI_INT, right, 7, WORLD, &request);
  while (!found) MPI_Iprobe(left, 7, WORLD, &found, &status);
  MPI_Mprobe(MPI_ANY_SOURCE, 7, WORLD, &message, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_Iprobe(left, 7, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(count == 3 && !found);
  MPI_Mrecv(in, 3, MPI_INT, &message, &status);
  CHECK(in[0] == left && in[2] == 2 && message == MPI_MESSAGE_NULL);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void requests(void) {
  int out = 0, in, index, flag = 0;
  MPI_Request both[2];
  MPI_Status statuses[2];
  MPI_Send_init(&out, 1, MPI_INT, right, 0, WORLD, both);
  MPI_Recv_init(&in, 1, MPI_INT, left, 0, WORLD, both + 1);
  for (int round = 0; round < 3; round++) {
    out = me * 10 + round;
    MPI_Startall(2, both);
    for (flag = 0; !flag;) MPI_Testall(2, both, &flag, statuses);
    CHECK(in == left * 10 + round && statuses[1].MPI_SOURCE == left);
  }
  MPI_Waitany(2, both, &index, MPI_STATUS_IGNORE);
  CHECK(index == MPI_UNDEFINED);
  MPI_Request_free(both), MPI_Request_free(both + 1);

  MPI_Irecv(&in, 1, MPI_INT, left, 99, WORLD, both);
  MPI_Cancel(both);
  MPI_Wait(both, statuses);
  MPI_Test_cancelled(statuses, &flag);
  CHECK(flag);
  MPI_Sendrecv_replace(&out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, statuses);
  CHECK(statuses[0].MPI_SOURCE == MPI_PROC_NULL);
}

static void errors(void) {
  int two[2] = {0}, one;
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  CHECK(class_of(MPI_Send(two, -1, MPI_INT, right, 0, comm)) == MPI_ERR_COUNT);
  CHECK(class_of(MPI_Send(two, 1, MPI_INT, size, 0, comm)) == MPI_ERR_RANK);
  if (me == 0) MPI_Send(two, 2, MPI_INT, 1, 0, comm);
  if (me == 1) CHECK(class_of(MPI_Recv(&one, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
  MPI_Comm_free(&comm);
}

static void checks(void) { modes(), probes(), requests(), errors(); }
