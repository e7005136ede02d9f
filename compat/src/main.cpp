#include <csignal>
#include <cstdio>
#include <exception>
#include <weft/runtime.hpp>
#include <weft/signal_set.hpp>

#include "tasks.hpp"
#include "turns.hpp"

namespace {

struct command_line {
  int count;
  char** words;
};

void call_taskmain(void* given) {
  const auto [count, words] = *static_cast<command_line*>(given);
  taskname("taskmain");
  taskmain(count, words);
}

}  // namespace

// A task ends the process. This thread only listens for SIGQUIT, so it answers even while a task spins.
int main(int argc, char** argv) try {
  constexpr unsigned usual_stack = 32 << 10, main_stack = 256 << 10;
  command_line given{argc, argv};
  weft::signal_set quit({SIGQUIT});
  weft::runtime one_thread({.workers = 1,
                            .stack_size = usual_stack + weft::libtask::stack_headroom,
                            .spare_workers = 0,
                            .thread_per_fiber = false});
  // The program's signals belong on the thread of its tasks.
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGQUIT);
  pthread_sigmask(SIG_BLOCK, &others, nullptr);

  taskcreate(call_taskmain, &given, main_stack);
  one_thread.go(weft::libtask::pass_turn);
  for (;;) {
    quit.wait().value();
    weft::libtask::list_tasks();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
