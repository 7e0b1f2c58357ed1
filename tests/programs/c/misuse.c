/* Makes the mistake that its first argument names, on three ranks. With a second argument it does the same rightly.
   A comment with the mistake's name marks the line that a finding has to name first. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define IS(word) !strcmp(mistake, word)

static const char *mistake;
static int right, me, a[64], b[64], flag, which;
static MPI_Request r[2];

static void calls(void) {
  MPI_Comm comm = WORLD;
  if (IS("bad-rank")) MPI_Send(a, 1, MPI_INT, right ? MPI_PROC_NULL : 3, 0, WORLD); /* bad-rank */
  if (IS("no-wait")) {
    MPI_Ibarrier(WORLD, r); /* no-wait */
    if (right) MPI_Wait(r, IGNORE);
  }
  if (IS("freed")) {
    MPI_Ibarrier(WORLD, r);
    right ? MPI_Wait(r, IGNORE) : MPI_Request_free(r); /* freed */
  }
  if (IS("cancelled") && me == 0) MPI_Isend(a, 1, MPI_INT, 1, 0, WORLD, r), MPI_Cancel(r), MPI_Wait(r, IGNORE);
  if (IS("known")) {
    MPI_Isend(a, 1, MPI_INT, me, 0, WORLD, r), MPI_Probe(me, 0, WORLD, IGNORE), MPI_Iprobe(me, 0, WORLD, &flag, IGNORE);
    MPI_Irecv(b, 1, MPI_INT, me, 0, WORLD, r + 1);
    while (!which) MPI_Request_get_status(r[1], &which, IGNORE);
    MPI_Test(r + 1, &which, IGNORE), MPI_Wait(r, IGNORE);
    if (!flag || !which) abort();
  }
  if (IS("patient")) {
    if (me == 1) sleep(1), MPI_Send(a, 1, MPI_INT, 0, 0, WORLD);
    for (double start = MPI_Wtime(); me == 0 && !flag; MPI_Iprobe(1, 0, WORLD, &flag, IGNORE))
      if (MPI_Wtime() > start + 2) abort();
    if (me == 0) MPI_Recv(a, 1, MPI_INT, 1, 0, WORLD, IGNORE);
  }
  if (IS("not-ready")) {
    if (me == 1 && right) MPI_Irecv(a, 1, MPI_INT, 0, 0, WORLD, r);
    MPI_Barrier(WORLD);
    if (me == 0) MPI_Rsend(a, 1, MPI_INT, 1, 0, WORLD); /* not-ready */
    if (me == 1 && !right) sleep(1), MPI_Irecv(a, 1, MPI_INT, 0, 0, WORLD, r);
    if (me == 1) MPI_Wait(r, IGNORE);
  }
  for (int i = 0; IS("communicators") && i < 2047; i++) {
    MPI_Comm_dup(MPI_COMM_SELF, &comm); /* communicators */
    if (right) MPI_Comm_free(&comm);
  }
  if (IS("leak")) {
    MPI_Comm_split(WORLD, 0, 0, &comm); /* leak */
    if (right) MPI_Comm_free(&comm);
  }
  if (IS("returned")) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Send(a, -1, MPI_INT, 0, 0, WORLD);
  }
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second}, &type);
  MPI_Type_commit(&type);
  return type;
}

static void agreement(void) {
  if (IS("fields")) {
    MPI_Datatype type = me == 1 && !right ? pair(MPI_FLOAT, MPI_INT) : pair(MPI_INT, MPI_FLOAT);
    if (me == 0) MPI_Send(a, 3, type, 1, 0, WORLD), MPI_Send(a, 1, MPI_INT, 1, 0, WORLD), MPI_Send(a, 8, MPI_BYTE, 1, 0, WORLD);
    for (int i = 0; me == 1 && i < 3; i++) MPI_Recv(a, 5, type, 0, 0, WORLD, IGNORE); /* fields */
    MPI_Type_free(&type);
  }
  if (IS("unreceived") && me == 0) MPI_Send(a, 1, MPI_INT, 1, 7, WORLD); /* unreceived */
  if (IS("unreceived") && me == 1 && right) MPI_Recv(a, 1, MPI_INT, 0, 7, WORLD, IGNORE);
  if (IS("root")) MPI_Bcast(a, 1, MPI_INT, me == 2 && !right, WORLD); /* root */
  if (IS("operator")) MPI_Allreduce(a, b, 1, MPI_INT, me == 2 && !right ? MPI_MAX : MPI_SUM, WORLD); /* operator */
  if (IS("parts")) MPI_Gatherv(a, me + right, MPI_INT, b, (int[]){1, 2, 3}, (int[]){0, 8, 16}, MPI_INT, 0, WORLD); /* parts */
  if (IS("shares")) MPI_Reduce_scatter(a, b, (int[]){1, 1 + (me == 2 && !right), 2 - (me == 2 && !right)}, MPI_INT, MPI_SUM, WORLD); /* shares */
  if (IS("alone") && (me == 0 || right)) MPI_Bcast(a, 1, MPI_INT, 0, WORLD); /* alone */
  if (IS("groups")) {
    MPI_Comm half, both;
    MPI_Comm_split(WORLD, me > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, me == 0, 0, &both);
    int root = me == 0 ? right : me == 2 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Allgather(a, 1 + (me > 0), MPI_INT, b, 1 + (me == 0), MPI_INT, both);
    MPI_Bcast(a, 1, MPI_INT, root, both); /* groups */
    MPI_Comm_free(&half), MPI_Comm_free(&both);
  }
}

static void buffers(void) {
  static double large[1 << 17];
  if (IS("changed") && me == 0) {
    MPI_Isend(large, 1 << 17, MPI_DOUBLE, 1, 0, WORLD, r); /* changed */
    if (!right) large[70000] = 1;
    MPI_Wait(r, IGNORE);
  }
  if (IS("changed") && me == 1) MPI_Recv(large, 1 << 17, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
  if (IS("columns")) {
    MPI_Datatype column;
    MPI_Type_vector(8, 1, 8, MPI_INT, &column), MPI_Type_commit(&column);
    MPI_Irecv(a, 1, column, me, 0, WORLD, r);
    MPI_Irecv(a + 1, 1, column, me, 0, WORLD, r + 1);
    a[2] = 1;
    for (int i = 0; i < 2; i++) MPI_Send(right ? a + 2 : a + 9, 1, right ? column : MPI_INT, me, 0, WORLD); /* columns */
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE), MPI_Type_free(&column);
  }
  if (IS("aliased")) MPI_Allreduce(right ? MPI_IN_PLACE : a, a, 1, MPI_INT, MPI_SUM, WORLD); /* aliased */
}

static void windows(void) {
  MPI_Win win;
  MPI_Win_create(b, sizeof b, sizeof(int), MPI_INFO_NULL, WORLD, &win);
  if (IS("win-unfenced")) {
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put(a, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    if (right) MPI_Win_fence(0, win);
  }
  if (IS("win-store")) {
    MPI_Win_fence(0, win); /* win-store */
    if (me == 0) MPI_Get(a, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    if (me == 1) b[right] = 5;
    MPI_Win_fence(0, win);
  }
  /* The second put comes long after the first, and only a message would order them. */
  if (IS("win-race") && me > 0) {
    if (me == 2 && right) MPI_Recv(a, 1, MPI_INT, 1, 0, WORLD, IGNORE);
    if (me == 2) sleep(1);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Put(a, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* win-race */
    MPI_Win_unlock(0, win);
    if (me == 1 && right) MPI_Send(a, 1, MPI_INT, 2, 0, WORLD);
  }
  if (IS("win-counter")) {
    MPI_Win_lock(right ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(a, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_Win_flush(0, win), MPI_Put(a, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* win-counter */
    MPI_Win_unlock(0, win);
  }
  if (IS("win-late-store")) {
    MPI_Win_lock_all(0, win); /* win-late-store */
    if (me == 1 && right) b[0] = 5;
    MPI_Barrier(WORLD);
    if (me == 1 && !right) b[0] = 5;
    if (me == 0) MPI_Put(a, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
  }
  if (IS("win-operators")) {
    MPI_Win_fence(0, win);
    if (me > 0) MPI_Accumulate(a, 1, MPI_INT, 0, 0, 1, MPI_INT, me == 1 || right ? MPI_SUM : MPI_PROD, win); /* win-operators */
    MPI_Win_fence(0, win);
  }
  if (IS("win-locks") && me < 2) {
    int first = right ? 0 : me;
    usleep(1000 * me);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, first, 0, win);
    MPI_Get(a, 1, MPI_INT, first, 0, 1, MPI_INT, win), MPI_Win_flush(first, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !first, 0, win); /* win-locks */
    MPI_Win_unlock(0, win), MPI_Win_unlock(1, win);
  }
  MPI_Win_free(&win); /* win-unfenced */
}

static void orders(void) {
  if (IS("early-root")) {
    if (me == 1 && !right) MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Bcast(a, 1, MPI_INT, 0, WORLD); /* early-root */
    if (me == 0) MPI_Send(a, 1, MPI_INT, 1, 0, WORLD);
    if (me == 1 && right) MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  }
  /* A sparse exchange, twice. A rank that is ahead sends into the round that another is still in. */
  for (int round = 0; IS("rounds") && round < 2; round++) {
    int tag = right ? round : 0, is_sent = 0, is_over = 0;
    MPI_Issend(&round, 1, MPI_INT, (me + 1) % 3, tag, WORLD, r);
    while (!is_over) {
      MPI_Iprobe(MPI_ANY_SOURCE, tag, WORLD, &flag, IGNORE);
      if (flag) MPI_Recv(a, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, IGNORE);
      if (flag && a[0] != round) abort(); /* rounds */
      if (is_sent) MPI_Test(r + 1, &is_over, IGNORE);
      else if (MPI_Test(r, &is_sent, IGNORE), is_sent) MPI_Ibarrier(WORLD, r + 1);
    }
  }
  if ((IS("one-probe") || IS("tests") || IS("testany") || IS("waitsome") || IS("sum")) && me > 0) {
    sleep(me);
    MPI_Send(&me, 1, MPI_INT, 0, 0, WORLD);
  }
  if (me > 0) return;
  if (IS("one-probe")) {
    sleep(5);
    do MPI_Iprobe(1, 0, WORLD, &flag, IGNORE); while (right && !flag);
    if (!flag) MPI_Abort(WORLD, 1); /* one-probe */
    for (int i = 1; i < 3; i++) MPI_Recv(a, 1, MPI_INT, i, 0, WORLD, IGNORE);
  }
  if (IS("testany") || IS("waitsome")) {
    for (int i = 0; i < 2; i++) MPI_Irecv(a + i, 1, MPI_INT, i + 1, 0, WORLD, r + i);
    while (!flag) IS("testany") ? MPI_Testany(2, r, &which, &flag, IGNORE) : MPI_Waitsome(2, r, &flag, b, MPI_STATUSES_IGNORE);
    if (!right && !a[0]) exit(2); /* testany waitsome */
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  }
  if (IS("tests")) {
    for (int i = 0; i < 2; i++) MPI_Irecv(a + i, 1, MPI_INT, i + 1, 0, WORLD, r + i);
    while (MPI_Test(r + which, &flag, IGNORE), !flag) which = !which;
    if (!right && which) exit(2); /* tests */
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  }
  if (IS("sum")) {
    for (int i = 0; i < 2; i++) MPI_Recv(a + i, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    printf("first %d\nsum %d\n", a[0], a[0] + a[1]);
  }
  if (IS("crash") && !right) *(volatile int *)8 = 0; /* crash */
}

int main(int argc, char **argv) {
  mistake = argv[1], right = argc > 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &me);
  calls(), agreement(), buffers(), orders();
  if (!strncmp(mistake, "win-", 4)) windows();
  if (IS("gather")) {
    int size;
    MPI_Comm_size(WORLD, &size);
    for (int i = 1; me == 0 && i < size; i++) MPI_Recv(a, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    if (me > 0) MPI_Ssend(a, 1, MPI_INT, 0, 0, WORLD);
  }
  if (IS("unrepeatable")) {
    FILE *count = fopen(getenv("COUNT"), "a");
    fputc('.', count);
    MPI_Sendrecv_replace(a, ftell(count) / 3 % 2, MPI_INT, me, 0, me, 0, WORLD, IGNORE); /* unrepeatable */
  }
  if (IS("renamed") && me == 0) {
    FILE *file = fopen("saved", "r");
    if (file && fgetc(file) != 'x') abort();
    fputc('x', file = fopen("new", "w"));
    if (right) fflush(file);
    rename("new", "saved"); /* renamed */
    fclose(file);
  }
  if (IS("append") && me == 0) fputc('x', fopen(argv[2], "a"));
  if (IS("unfinalized") && !right && me == 1) exit(0); /* unfinalized */
  return MPI_Finalize();
}
