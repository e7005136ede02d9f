/* Every call of task.h. The argument names a case; libtask_test.py runs each and looks at how the process ended. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <task.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, condition);
  taskexitall(99);
}

/* Tasks write down a letter at each step. */
static char trace[64];
static void step(const void* letters, int which) { trace[strlen(trace)] = ((const char*)letters)[which]; }
static int traced(const char* expected) { return strcmp(trace, expected) == 0 || (fprintf(stderr, "%s\n", trace), 0); }

static void start(void (*body)(void*), void* argument) { taskcreate(body, argument, 32768); }
static void let_all_run(void) {
  while (taskyield() > 0) continue;
}

static void two_steps(void* letters) {
  step(letters, 0);
  taskyield();
  step(letters, 1);
}

static void tasks_run_first_in_first_out(void) {
  CHECK(taskid() == 1 && !anyready() && taskyield() == 0);
  CHECK(taskcreate(two_steps, "aA", 32768) == 2 && taskcreate(two_steps, "bB", 32768) == 3);
  CHECK(traced("") && anyready());
  CHECK(taskyield() == 2 && traced("ab"));
  CHECK(taskyield() == 2 && traced("abAB") && !anyready());
}

static pthread_t first_thread;
static long next_in_line;
static void keep_place(void* place) {
  *taskdata() = place;
  for (long round = 0; round < 300; ++round) {
    CHECK(next_in_line++ == round * 1000 + (long)*taskdata() && pthread_equal(pthread_self(), first_thread));
    errno = (int)taskid();
    taskyield();
    CHECK(errno == (int)taskid());
  }
}

static void a_thousand_tasks_keep_their_order_thread_and_data(void) {
  first_thread = pthread_self();
  CHECK(*taskdata() == NULL);
  for (long place = 0; place < 1000; ++place) start(keep_place, (void*)place);
  let_all_run();
  CHECK(next_in_line == 300000);
}

static void delay(void* letter) {
  const unsigned wanted = (unsigned)(*(char*)letter - 'a') * 10;
  CHECK(taskdelay(wanted) >= wanted);
  step(letter, 0);
}

static void delays_end_although_another_task_only_yields(void) {
  start(delay, "a");
  start(delay, "b");
  start(delay, "c");
  while (strlen(trace) < 3) taskyield();
  CHECK(traced("abc"));
}

static void names_and_states_are_formatted(void) {
  taskname("worker %d", 7);
  taskstate("%s of %0999d", taskgetname(), 1);
  taskyield();
  CHECK(strcmp(taskgetname(), "worker 7") == 0 && strlen(taskgetstate()) == 1011);
  needstack(100000);
}

static Channel *first, *second;

static void send_three(void* unused) {
  (void)unused;
  for (int value = 1; value <= 3; ++value) {
    CHECK(chansend(first, &value) == 1);
    step("-123", value);
  }
}

static void a_rendezvous_waits_for_both_sides(void) {
  int value = 0;
  first = chancreate(sizeof value, 0);
  CHECK(channbsend(first, &value) == -1 && channbrecv(first, &value) == -1);
  start(send_three, NULL);
  let_all_run();
  CHECK(traced("") && channbrecv(first, &value) == 1 && value == 1 && traced(""));
  CHECK(chanrecv(first, &value) == 1 && value == 2 && traced("12"));
  CHECK(chanrecv(first, NULL) == 1);
  chanfree(first);
}

static void a_buffer_keeps_its_order_and_null_sends_zeros(void) {
  int value = 0;
  first = chancreate(sizeof value, 2);
  start(send_three, NULL);
  let_all_run();
  CHECK(traced("12") && channbsend(first, &value) == -1);
  for (int expected = 1; expected <= 3; ++expected) CHECK(channbrecv(first, &value) == 1 && value == expected);
  CHECK(channbsend(first, NULL) == 1 && chanrecv(first, &value) == 1 && value == 0);
  chanfree(first);
}

static void channels_carry_pointers_and_longs(void) {
  first = chancreate(sizeof(void*), 2);
  CHECK(chansendp(first, &first) == 1 && channbsendp(first, &second) == 1 && channbsendp(first, NULL) == -1);
  CHECK(chanrecvp(first) == &first && channbrecvp(first) == &second && channbrecvp(first) == NULL);
  CHECK(chansendul(first, ~0UL) == 1 && channbsendul(first, 2) == 1 && channbsendul(first, 3) == -1);
  CHECK(chanrecvul(first) == ~0UL && channbrecvul(first) == 2 && channbrecvul(first) == 0);
  chanfree(first);
}

static void receive_from_second(void* into) { chanrecv(second, into); }

static void chanalt_does_exactly_one_ready_case_at_random(void) {
  int value = 5, received = 0, picks[3] = {0};
  first = chancreate(sizeof value, 0), second = chancreate(sizeof value, 0);
  Alt cases[] = {{first, &value, CHANRCV}, {NULL, NULL, CHANNOP}, {second, &value, CHANSND}, {NULL, NULL, CHANNOBLK}};
  CHECK(CHANEND == 0 && CHANSND == 1 && CHANRCV == 2 && CHANNOP == 3 && CHANNOBLK == 4 && chanalt(cases) == -1);
  cases[3].op = CHANEND;
  start(receive_from_second, &received);
  CHECK(chanalt(cases) == 2 && received == 5 && channbsend(first, &value) == -1);
  chanfree(first), chanfree(second);

  cases[0].c = cases[2].c = chancreate(sizeof value, 5000);
  for (int i = 0; i < 2000; ++i) chansend(cases[0].c, NULL);
  for (int i = 0; i < 1000; ++i) ++picks[chanalt(cases)];
  CHECK(picks[0] > 400 && picks[1] == 0 && picks[2] > 400);
  chanfree(cases[0].c);
}

static QLock lock;
static RWLock shared;
static Rendez place;

static void under_qlock(void* letters) { qlock(&lock), two_steps(letters), qunlock(&lock); }

static void a_qlock_is_handed_on_in_order_without_a_switch(void) {
  CHECK(canqlock(&lock) == 1 && canqlock(&lock) == 0);
  start(under_qlock, "aA");
  start(under_qlock, "bB");
  let_all_run();
  qunlock(&lock);
  CHECK(traced("") && canqlock(&lock) == 0);
  under_qlock("cC");
  CHECK(traced("aAbBcC"));
}

static void as_reader(void* letters) { rlock(&shared), two_steps(letters), runlock(&shared); }
static void as_writer(void* letters) { wlock(&shared), two_steps(letters), wunlock(&shared); }

static void a_waiting_writer_holds_back_new_readers(void) {
  CHECK(canrlock(&shared) == 1 && canrlock(&shared) == 1 && canwlock(&shared) == 0);
  runlock(&shared);
  start(as_writer, "wW");
  start(as_reader, "aA");
  start(as_reader, "bB");
  start(as_writer, "xX");
  let_all_run();
  CHECK(traced("") && canrlock(&shared) == 0);
  runlock(&shared);
  let_all_run();
  CHECK(traced("wWabABxX") && canwlock(&shared) == 1 && canrlock(&shared) == 0);
}

static void sleeper(void* letter) {
  if (place.l) qlock(&lock);
  tasksleep(&place);
  step(letter, 0);
  if (place.l) qunlock(&lock);
}

static void sleepers_wake_in_order_and_retake_their_lock(void) {
  start(sleeper, "a");
  let_all_run();
  CHECK(taskwakeup(&place) == 1 && taskwakeup(&place) == 0 && taskyield() == 1 && traced("a"));
  place.l = &lock;
  start(sleeper, "b");
  start(sleeper, "c");
  let_all_run();
  CHECK(canqlock(&lock) && taskwakeupall(&place) == 2);
  let_all_run();
  CHECK(traced("a"));
  qunlock(&lock);
  let_all_run();
  CHECK(traced("abc"));
}

static int ends[2];
static char sent[1 << 20], received[sizeof sent + 1];

static void open_ends(void) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && fdnoblock(ends[0]) == 0 && fdnoblock(ends[1]) == 0);
}

static void write_all_and_close(void* unused) {
  (void)unused;
  CHECK(fdwrite(ends[1], sent, sizeof sent) == sizeof sent);
  close(ends[1]);
}

static void descriptors_wait_read_and_write(void) {
  for (unsigned i = 0; i < sizeof sent; ++i) sent[i] = (char)(i % 251);
  // The second round has the same numbers again.
  for (int round = 0; round < 2; ++round) {
    open_ends();
    fdwait(ends[1], 'w');
    start(write_all_and_close, NULL);
    CHECK(fdread(ends[0], received, 10) == 10);
    start(two_steps, round ? "bB" : "aA");
    CHECK(fdread1(ends[0], received + 10, 10) == 10 && strchr(trace, round ? 'b' : 'a'));
    fdwait(ends[0], 'r');
    CHECK(fdreadn(ends[0], received + 20, sizeof received - 20) == sizeof sent - 20);
    CHECK(memcmp(sent, received, sizeof sent) == 0 && fdread(ends[0], received, 1) == 0);
    close(ends[0]);
  }
  // A low number might be another thread's by the time that it is used.
  open_ends();
  const int closed = fcntl(ends[0], F_DUPFD, 500);
  fdwait(closed, 'w');
  CHECK(close(closed) == 0);
  CHECK(fdread(closed, received, 1) == -1 && errno == EBADF && fdwrite(closed, sent, 1) == -1 && fdnoblock(-1) == -1);
}

static void close_and_reuse(void* unused) {
  (void)unused;
  close(ends[0]);
  open_ends();
  CHECK(write(ends[1], "x", 1) == 1);
}

static void a_close_ends_the_wait_of_another_task(void) {
  open_ends();
  start(close_and_reuse, NULL);
  CHECK(fdread(ends[0], received, 1) == -1 && errno == EBADF);
}

static struct sockaddr_in local_end(int fd) {
  struct sockaddr_in where = {0};
  socklen_t size = sizeof where;
  CHECK(getsockname(fd, (struct sockaddr*)&where, &size) == 0 && (fcntl(fd, F_GETFL) & O_NONBLOCK));
  return where;
}

static void dial_twice(void* port) {
  for (int i = 0; i < 2; ++i) {
    ends[i] = netdial(TCP, i ? "127.0.0.1" : "localhost", (int)(long)port);
    CHECK(fdwrite(ends[i], "hello", 5) == 5);
  }
}

static void tcp_listens_dials_and_accepts(void) {
  char peer[16];
  int peer_port = 0;
  const int listener = netannounce(TCP, "127.0.0.1", 0), port = ntohs(local_end(listener).sin_port);
  CHECK(netannounce(TCP, "localhost", port) == -1 && errno == EADDRINUSE);
  start(dial_twice, (void*)(long)port);
  const int accepted = netaccept(listener, peer, &peer_port);
  CHECK(fdread(accepted, received, 9) == 5 && ntohs(local_end(accepted).sin_port) == port);
  CHECK(strcmp(peer, "127.0.0.1") == 0 && peer_port == ntohs(local_end(ends[0]).sin_port));
  CHECK(fdread(netaccept(listener, NULL, NULL), received, 9) == 5);
  shutdown(listener, SHUT_RDWR);
  CHECK(netdial(TCP, "127.0.0.1", port) == -1 && errno == ECONNREFUSED);
  CHECK(netdial(TCP, "127.0.0.1", 70000) == -1 && errno == EINVAL && netaccept(-1, NULL, NULL) == -1);
}

static void ipv6_addresses_work(void) {
  char peer[16];
  struct sockaddr_in6 where = {0};
  socklen_t size = sizeof where;
  const int listener = netannounce(TCP, "::1", 0);
  if (listener == -1 && (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT)) return; /* a machine without IPv6 */
  CHECK(getsockname(listener, (struct sockaddr*)&where, &size) == 0 && where.sin6_family == AF_INET6);
  CHECK(fdwrite(netdial(TCP, "::1", ntohs(where.sin6_port)), "hello", 5) == 5);
  CHECK(fdread(netaccept(listener, peer, NULL), received, 9) == 5 && strcmp(peer, "::1") == 0);
}

static void udp_and_names_work(void) {
  const int server = netannounce(UDP, "127.0.0.1", 0);
  const int client = netdial(UDP, "127.0.0.1", ntohs(local_end(server).sin_port));
  CHECK(UDP == 0 && TCP == 1 && fdwrite(client, "ping", 4) == 4 && fdread(server, received, 9) == 4);
  const int everywhere = netannounce(UDP, NULL, 0);
  CHECK(local_end(everywhere).sin_addr.s_addr == INADDR_ANY && close(everywhere) == 0);
  uint32_t ip = 0;
  CHECK(netlookup("localhost", &ip) == 0 && ip == htonl(INADDR_LOOPBACK));
  CHECK(netlookup("10.1.2.3", &ip) == 0 && ip == htonl(0x0A010203) && netlookup("no such name", &ip) == -1);
}

/* Clients get only the ports 50000 and 50001 here. */
static void dial_a_stopped_server(void) {
  for (int round = 0; round < 100; ++round) {
    const int port = 50000 + round % 2;
    CHECK(netdial(TCP, round % 4 < 2 ? "127.0.0.1" : "0.0.0.0", port) == -1 && errno == ECONNREFUSED);
    const int client = netdial(UDP, "127.0.0.1", port);
    CHECK(close(netannounce(TCP, NULL, port)) == 0 && close(netannounce(UDP, NULL, port)) == 0 && close(client) == 0);
  }
}

static void signals_come_to_the_thread_of_the_tasks(void) {
  sigset_t awaited;
  int number = 0;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGTERM);
  sigprocmask(SIG_BLOCK, &awaited, NULL);
  CHECK(kill(getpid(), SIGTERM) == 0 && sigwait(&awaited, &number) == 0 && number == SIGTERM);
}

static void exit_later(void* status) {
  taskdelay(1);
  if (status) taskexit((int)(long)status);
}

static void run_for_ever(void* unused) {
  (void)unused;
  for (tasksystem();;) taskdelay(1);
}

static void exit_7_last(void) { start(run_for_ever, NULL), start(exit_later, (void*)7), taskexit(3); }
static void return_last(void) { start(exit_later, NULL), taskexit(3); }
static void exit_all_5(void) { start(sleeper, "a"), taskyield(), taskexitall(5); }
static void stall(void) { start(sleeper, "a"), start(sleeper, "b"); }
static void need_too_much(void* unused) {
  (void)unused, needstack(30000), puts("fits"), fflush(stdout), needstack(99999);
}
static void overflow(void) { start(need_too_much, NULL); }
static void unlock_free(void) { qunlock(&lock); }

static void spin(void) {
  start(sleeper, "a");
  taskname("spin\nner");
  taskstate("round %d", 3);
  taskyield();
  puts("spinning");
  fflush(stdout);
  for (;;) continue;
}

#define CASE(name) {#name, name}

/* Those before the gap check themselves. */
static const struct {
  const char* name;
  void (*run)(void);
} cases[] = {CASE(tasks_run_first_in_first_out),
             CASE(a_thousand_tasks_keep_their_order_thread_and_data),
             CASE(delays_end_although_another_task_only_yields),
             CASE(names_and_states_are_formatted),
             CASE(a_rendezvous_waits_for_both_sides),
             CASE(a_buffer_keeps_its_order_and_null_sends_zeros),
             CASE(channels_carry_pointers_and_longs),
             CASE(chanalt_does_exactly_one_ready_case_at_random),
             CASE(a_qlock_is_handed_on_in_order_without_a_switch),
             CASE(a_waiting_writer_holds_back_new_readers),
             CASE(sleepers_wake_in_order_and_retake_their_lock),
             CASE(descriptors_wait_read_and_write),
             CASE(a_close_ends_the_wait_of_another_task),
             CASE(tcp_listens_dials_and_accepts),
             CASE(ipv6_addresses_work),
             CASE(udp_and_names_work),
             CASE(signals_come_to_the_thread_of_the_tasks),
             {"", NULL},
             CASE(exit_7_last),
             CASE(return_last),
             CASE(exit_all_5),
             CASE(dial_a_stopped_server),
             CASE(stall),
             CASE(overflow),
             CASE(unlock_free),
             CASE(spin)};

void taskmain(int argc, char** argv) {
  for (unsigned i = 0; argc == 1 && cases[i].run; ++i) puts(cases[i].name);
  for (unsigned i = 0; argc == 2 && i < sizeof cases / sizeof *cases; ++i)
    if (strcmp(cases[i].name, argv[1]) == 0) cases[i].run(), puts("returned");
}
