// One switch there or back: between two fibers, by swapcontext, and between two threads on one CPU.
#include <sched.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>

#include "crowd.hpp"

namespace {

void switch_by_weft(benchmark::State& state) {
  weft::runtime({.workers = 1}).run([&] {
    bool is_over = false;
    const auto partner = weft::spawn([&] {
      while (!is_over) weft::this_fiber::yield();
    });
    while (state.KeepRunningBatch(2)) weft::this_fiber::yield();
    is_over = true;
  });
}
BENCHMARK(switch_by_weft)->UseRealTime();

void switch_by_swapcontext(benchmark::State& state) {
  static ucontext_t own, partner;
  std::vector<std::byte> stack(64 << 10);
  getcontext(&partner);
  partner.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  void (*const bounce)() = [] {
    for (;;) swapcontext(&partner, &own);
  };
  makecontext(&partner, bounce, 0);
  while (state.KeepRunningBatch(2)) swapcontext(&own, &partner);
}
BENCHMARK(switch_by_swapcontext)->UseRealTime();

void switch_by_threads(benchmark::State& state) {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  // By pipes, since sched_yield may return without a switch, and the standard library's waits spin first.
  std::array<int, 2> there{}, back{};
  if (pipe(there.data()) != 0 || pipe(back.data()) != 0) return state.SkipWithError("no pipe");
  std::jthread([&] {
    sched_setaffinity(0, sizeof one, &one);
    const std::jthread partner([&] {
      for (char ball = 0; read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;) continue;
    });
    for (char ball = 0; state.KeepRunningBatch(2) && write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1;)
      continue;
    close(there[1]);
  }).join();
  for (const int fd : {there[0], back[0], back[1]}) close(fd);
}
BENCHMARK(switch_by_threads)->UseRealTime();

}  // namespace
