// Runs one body on fibers or on threads, so that a benchmark is written once for weft and for the standard library.
#pragma once

#include <benchmark/benchmark.h>

#include <condition_variable>
#include <future>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

struct fibers {
  using mutex = weft::mutex;
  using shared_mutex = weft::shared_mutex;
  using condition_variable = weft::condition_variable;
  using once_flag = weft::once_flag;

  static void call_once(once_flag& flag, auto f) { weft::call_once(flag, f); }

  /// Runs body(0) to body(count - 1) at once.
  static void run(long count, auto body) {
    weft::run([&] {
      weft::wait_group everyone;
      for (long index = 0; index < count; ++index) everyone.go([&body, index] { body(index); });
      everyone.wait();
    });
  }
};

struct threads {
  using mutex = std::mutex;
  using shared_mutex = std::shared_mutex;
  using condition_variable = std::condition_variable;
  using once_flag = std::once_flag;

  static void call_once(once_flag& flag, auto f) { std::call_once(flag, f); }

  static void run(long count, auto body) {
    std::latch everyone_started(count);
    std::vector<std::jthread> everyone;
    everyone.reserve(static_cast<std::size_t>(count));
    for (long index = 0; index < count; ++index)
      everyone.emplace_back([&, index] {
        everyone_started.arrive_and_wait();
        body(index);
      });
  }
};

/// Shares `total` calls of step(contender, round) among the benchmark's number of contenders. The time that is reported
/// is the wall time for one call.
template <class Crowd>
void contend(benchmark::State& state, long total, auto step) {
  const long count = state.range(0), each = total / count;
  while (state.KeepRunningBatch(each * count))
    Crowd::run(count, [&](long index) {
      for (long round = 0; round < each; ++round) step(index, round);
    });
}

/// One contender is the uncontended case.
inline void from_1_to_256(benchmark::internal::Benchmark* each) {
  each->ArgName("contenders")->Arg(1)->Arg(2)->Arg(16)->Arg(256)->UseRealTime();
}

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a template
#define ON_FIBERS_AND_THREADS(name, contenders) \
  BENCHMARK(name<fibers>)->Apply(contenders);   \
  BENCHMARK(name<threads>)->Apply(contenders)
// NOLINTEND(bugprone-macro-parentheses)

template <class Crowd>
inline constexpr bool is_weft = std::is_same_v<Crowd, fibers>;
