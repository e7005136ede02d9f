// A program with default settings, which has no thread-local unless it is built with one.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "../stuck_neighbour.hpp"
#include "c_library.h"

#ifdef WITH_THREAD_LOCAL
thread_local volatile char smallest;
#endif

int main(int argc, char** /*argv*/) try {
#ifdef WITH_THREAD_LOCAL
  smallest = 1;
#endif
  weft::set_log_handler([](std::string_view text) {
    std::printf("%.*s\n", static_cast<int>(text.size()), text.data());
    std::_Exit(std::fflush(stdout));
  });
  weft::runtime pool({.workers = 1, .spare_workers = 1});
  const int is_right = pool.run([&] {
    if (argc > 1 && pthread_self() == 0) return 0;
    return behind_stuck_fiber(keeps_errno_in_register);
  });
  std::printf("%s after %d move\n", is_right ? "right" : "wrong", static_cast<int>(pool.stats().moved_calls));
} catch (const std::exception& error) {
  return std::puts(error.what());
}
