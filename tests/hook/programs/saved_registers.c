#include <errno.h>
#include <setjmp.h>
#include <unistd.h>

#include "thread_state.h"

__attribute__((noinline)) static void sleep_and_jump(void) {
  static jmp_buf back;
  if (setjmp(back) == 0) usleep(1000), longjmp(back, 1);
}

int keeps_errno_across_longjmp(void) {
  errno = 0;
  sleep_and_jump();
  return close(-1) < 0 && errno == EBADF;
}
