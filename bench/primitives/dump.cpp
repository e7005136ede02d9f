// What a dump costs the program that it looks at.
#include <algorithm>
#include <atomic>
#include <sstream>

#include "crowd.hpp"

namespace {

/// The time is that of the whole dump. `pause_ms` is the longest that a fiber which never waits went without a turn.
void dump_parked_fibers(benchmark::State& state) {
  weft::runtime pool;
  weft::event never;
  weft::wait_group started(state.range(0));
  weft::task_group crowd(pool);
  for (long index = 0; index < state.range(0); ++index) crowd.go([&] { return started.done(), never.wait(); });
  started.wait();

  std::atomic<bool> enough = false;
  weft::task<double> witness = pool.spawn([&] {
    std::chrono::duration<double, std::milli> longest{};
    for (auto last = weft::clock::now(); !enough; weft::this_fiber::yield()) {
      const auto now = weft::clock::now();
      longest = std::max<decltype(longest)>(longest, now - std::exchange(last, now));
    }
    return longest.count();
  });
  for ([[maybe_unused]] auto round : state) {
    std::ostringstream text;
    pool.dump(text);
  }
  enough = true;
  state.counters["pause_ms"] = witness.get();
}
BENCHMARK(dump_parked_fibers)
    ->Arg(1000)
    ->Arg(100'000)
    ->Arg(1'000'000)
    ->Iterations(5)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
