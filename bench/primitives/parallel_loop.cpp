// How well parallel_for fills the workers, and what it does to the latency of an echo on the same ones.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <vector>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;

// About a microsecond.
void compute(std::size_t index) {
  std::uint64_t x = index + 1;
  for (int round = 0; round < 500; ++round) x ^= x << 13, x ^= x >> 7, x ^= x << 17;
  benchmark::DoNotOptimize(x);
}

void parallel_loop(benchmark::State& state) {
  weft::runtime({.workers = static_cast<std::size_t>(state.range(0))}).run([&] {
    for ([[maybe_unused]] auto each : state) weft::parallel_for(100'000, compute).value();
  });
}
BENCHMARK(parallel_loop)->ArgName("workers")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMillisecond);

// A round trip is due each millisecond, and is timed from then.
void echo_beside_loop(benchmark::State& state, std::optional<weft::priority> level) {
  std::vector<double> microseconds;
  weft::runtime({.workers = 2}).run([&] {
    auto ends = weft::unix_stream::pair().value();
    weft::task_group others;
    others.go([&] {
      for (std::array<char, 8> bytes; ends.second.read(bytes) && ends.second.write_all("!");) continue;
    });
    if (level) others.go({.priority = level}, [] { return weft::parallel_for(SIZE_MAX, compute); });
    std::array<char, 8> bytes;
    for ([[maybe_unused]] auto each : state) {
      const auto due = weft::clock::now() + 1ms;
      weft::this_fiber::sleep_until(due);
      ends.first.write_all("?").and_then([&] { return ends.first.read(bytes); }).value();
      microseconds.push_back(std::chrono::duration<double, std::micro>(weft::clock::now() - due).count());
    }
  });
  std::ranges::sort(microseconds);
  state.counters["median_us"] = microseconds[microseconds.size() / 2];
  state.counters["p99_us"] = microseconds[microseconds.size() * 99 / 100];
}
BENCHMARK_CAPTURE(echo_beside_loop, alone, std::nullopt)->Iterations(2000);
BENCHMARK_CAPTURE(echo_beside_loop, background, weft::priority::background)->Iterations(2000);
BENCHMARK_CAPTURE(echo_beside_loop, normal, weft::priority::normal)->Iterations(2000);

}  // namespace
