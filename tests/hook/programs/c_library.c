#include "c_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int count_timeouts(int fd, int calls) {
  int timeouts = 0;
  for (char byte = 0; calls-- > 0;) {
    errno = 0;
    if (recv(fd, &byte, 1, 0) < 0 && errno == EAGAIN) ++timeouts;
  }
  return timeouts;
}

int keeps_errno_in_register(void) {
  errno = EDOM;
  usleep(1000);
  if (errno != EDOM) return 0;
  return close(-1) < 0 && errno == EBADF;
}

int keeps_errno_on_stack(void) {
  int* volatile address = &errno;
  *address = EDOM;
  poll(NULL, 0, 1), usleep(1);
  return *address == EDOM && close(-1) < 0 && *address == EBADF;
}

int keeps_h_errno(void) {
  int* (*volatile const find)(void) = __h_errno_location;
  h_errno = NO_DATA;
  usleep(1000);
  return h_errno == NO_DATA && &h_errno == find();
}

/* Sizes that the compiler can't know turn these into the _chk calls. */
long wait_for_bytes(int way, int fd, unsigned long size) {
  char bytes[8];
  struct pollfd set[8] = {{fd, POLLIN, 0}};
  const struct iovec piece = {bytes, size};
  if (fcntl(fd, F_GETFL) & O_NONBLOCK) return -1;
  if (way == 0) return read(fd, bytes, size);
  if (way == 1) return recv(fd, bytes, size, 0);
  if (way == 2) return recvfrom(fd, bytes, size, 0, NULL, NULL);
  if (way == 3) return poll(set, size, -1) == 1 ? read(fd, bytes, size) : -1;
  if (way == 4) return ppoll(set, size, NULL, NULL) == 1 ? read(fd, bytes, size) : -1;
  return way == 5 ? preadv2(fd, &piece, 1, -1, 0) : -2;
}

/* A poll whose time has passed by when it would park gives no turn away. A sleep always does. */
void ask_server(void) { poll(NULL, 0, 1), usleep(1); }

static int answering_server = -1;

void set_answering_server(int fd) { answering_server = fd; }

void await_answer(void) {
  if (answering_server >= 0) wait_for_bytes(3, answering_server, 1);
  usleep(1);
}

void wait_on_futex(const volatile int* word) {
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) == 0) syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL);
}

void* load_plugin(const char* name) { return dlopen(name, RTLD_NOW); }

static int worked;

__attribute__((constructor)) static void use_hooked_calls(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int ends[2];
  worked = pthread_mutex_lock(&lock) == 0 && pipe(ends) == 0 && write(ends[1], "x", 1) == 1 && usleep(1) == 0 &&
           wait_for_bytes(3, ends[0], 1) == 1 && close(ends[0]) + close(ends[1]) + pthread_mutex_unlock(&lock) == 0;
}

int worked_before_main(void) { return worked; }
