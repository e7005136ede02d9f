// Starts a runtime before main, and fails unless its stacks are as large as a thread's.
#include <pthread.h>

#include <cstdio>
#include <weft/runtime.hpp>

namespace {

std::size_t early_size = 0;

[[gnu::constructor]] void start_early() {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_setstacksize(&defaults, 3 << 20);
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
  early_size = weft::runtime({.workers = 1}).settings().stack_size.value_or(0);
}

}  // namespace

int main() {
  std::printf("a stack has %zu KiB\n", early_size >> 10);
  return early_size == 3 << 20 ? 0 : 1;
}
