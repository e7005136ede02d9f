#include <sys/socket.h>
#include <unistd.h>

#include "thread_state.h"

static __thread volatile int counter;

/* Inlined, it might keep the counter's address across the sleep. */
__attribute__((noinline)) int add_to_thread_counter(int amount) { return counter += amount; }

int keeps_thread_counter(void) {
  const int before = add_to_thread_counter(1);
  usleep(1000);
  return add_to_thread_counter(1) == before + 1;
}

int receive_in_two_parts(int fd, char* message) {
  static __thread char scratch[8];
  const int is_whole = recv(fd, scratch, 4, MSG_WAITALL) == 4 && recv(fd, scratch + 4, 4, MSG_WAITALL) == 4;
  for (int each = 0; each < 8; ++each) message[each] = scratch[each];
  return is_whole;
}
