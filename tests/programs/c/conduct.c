/* Does what its first argument says, between two allreduces. Where one rank acts, it is rank 1. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(word) !strcmp(argv[1], word)

static void scribble(void) {
  char line[512];
  unsigned long start, end;
  for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
    if (strstr(line, "rw-s") && sscanf(line, "%lx-%lx", &start, &end) == 2) memset((void *)start, 0xa5, end - start);
}

static void tell_surroundings(int me) {
  char host[64];
  unsigned random;
  gethostname(host, sizeof host);
  if (getrandom(&random, sizeof random, 0) < 0) abort();
  printf("%d on %s: pid %d at %ld, random %u, stack %p\n", me, host, getpid(), time(NULL), random, (void *)host);
}

static void *read_clock(void *time) {
  int me;
  usleep(1000);
  *(double *)time = MPI_Wtime();
  MPI_Comm_rank(WORLD, &me);
  if (MPI_Wtime() < *(double *)time) abort();
  return NULL;
}

int main(int argc, char **argv) {
  int me, size, value = 0, flag = 0;
  char line[64];
  if (IS("no-init")) return 0;
  if (IS("usage")) return 64;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &me);
  MPI_Comm_size(WORLD, &size);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);

  if (IS("surroundings")) tell_surroundings(me);
  if (IS("input")) printf("%d read %s", me, fgets(line, sizeof line, stdin) ? line : "nothing\n");
  if (IS("variable")) printf("%d of %d has %s\n", me, size, getenv(argv[2]));
  if (IS("sleep")) sleep(3600);
  if (IS("watch-the-clock")) for (double start = MPI_Wtime(); MPI_Wtime() < start + 5;) {}
  if (IS("fresh-folder") && me == 0 && (access(argv[2], R_OK) || !fopen("made", "wx"))) MPI_Abort(WORLD, 5);
  if (IS("deadlock")) MPI_Recv(&value, 1, MPI_INT, (me + 1) % size, 0, WORLD, MPI_STATUS_IGNORE); /* the wait */
  if (IS("poll")) while (!flag) MPI_Iprobe((me + 1) % size, 0, WORLD, &flag, MPI_STATUS_IGNORE);
  if (IS("poll-and-nap")) while (!flag) MPI_Iprobe((me + 1) % size, 0, WORLD, &flag, MPI_STATUS_IGNORE), usleep(100000);
  if (IS("poll-and-work")) for (int i = 0; i < 400000; i++) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
  if (IS("nap")) {
    double start = MPI_Wtime();
    for (int i = 0; i < 100000; i++) usleep(1000);
    printf("napped for %.1f s\n", MPI_Wtime() - start);
  }
  if (IS("thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, read_clock, &(double){0});
    pthread_join(thread, NULL);
    sleep(3600);
  }
  if (me == 1) {
    if (IS("crash")) *(volatile int *)8 = 0;
    if (IS("exit")) exit(3);
    if (IS("abort")) MPI_Abort(WORLD, 7);
    if (IS("negative-count")) MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD);
    if (IS("spawn")) MPI_Comm_spawn("x", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &(MPI_Comm){0}, MPI_ERRCODES_IGNORE);
    if (IS("scribble")) scribble();
    if (IS("spin")) for (puts("spinning");;) {}
  }

  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
  if (me == 0) puts("done");
  MPI_Finalize();
  return IS("fail-late") && me == 1 ? 4 : 0;
}
