/* An HTTP load generator as it would be written for libtask: a task for each client, and counters that need no lock. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <task.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "usage: taskload HOST PORT [CLIENTS [REQUESTS]]\n\n"
    "Fetches / REQUESTS times in all (default 1000), over CLIENTS connections at once (default 10).\n";

static char* host;
static int port;
static long unsent, answered, failed;
static Channel* finished;

/* Returns what went wrong, or null. */
static const char* fetch(int fd) {
  char text[512], status[sizeof "HTTP/1.0 200"] = "";
  const int size = snprintf(text, sizeof text, "GET / HTTP/1.0\r\nHost: %.255s\r\n\r\n", host);
  if (fdwrite(fd, text, size) < 0 || fdreadn(fd, status, sizeof status - 1) < 0) return strerror(errno);
  for (int count; (count = fdread(fd, text, sizeof text)) != 0;)
    if (count < 0) return strerror(errno);
  return strcmp(status + strlen("HTTP/1.0"), " 200") == 0 ? NULL : "the status is not 200";
}

static void client(void* unused) {
  (void)unused;
  while (unsent > 0) {
    --unsent;
    const int fd = netdial(TCP, host, port);
    const char* problem = fd < 0 ? strerror(errno) : fetch(fd);
    if (fd >= 0) close(fd);
    if (!problem) ++answered;
    if (problem && failed++ == 0) fprintf(stderr, "taskload: %s:%d: %s\n", host, port, problem);
  }
  chansend(finished, NULL);
}

static long number(const char* name, const char* text, long most) {
  char* end = NULL;
  const long value = strtol(text, &end, 10);
  if (end[strspn(end, " \t\r\n")] == '\0' && value >= 1 && value <= most) return value;
  fprintf(stderr, "taskload: %s is \"%s\": expected a whole number from 1 to %ld\n", name, text, most);
  taskexitall(2);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void taskmain(int argc, char** argv) {
  if (argc < 3 || argc > 5) {
    const int wants_help = argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
    fputs(usage, wants_help ? stdout : stderr);
    taskexitall(wants_help ? 0 : 2);
  }
  host = argv[1];
  port = (int)number("PORT", argv[2], 65535);
  const long clients = argc > 3 ? number("CLIENTS", argv[3], 100000) : 10;
  unsent = argc > 4 ? number("REQUESTS", argv[4], 1000000000) : 1000;

  struct rlimit descriptors;
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  signal(SIGPIPE, SIG_IGN);

  const double start = seconds();
  finished = chancreate(1, 0);
  for (long i = 0; i < clients; ++i) taskcreate(client, NULL, 32768);
  for (long i = 0; i < clients; ++i) chanrecv(finished, NULL);
  printf("answered: %ld\nerrors: %ld\nrequests/s: %.0f\n", answered, failed, (double)answered / (seconds() - start));
  taskexitall(failed > 0);
}
