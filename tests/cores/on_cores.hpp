// The fixture of the tests on simulated cores.
//
// A scene's process ends while its fibers are busy, so what they share is `static`. Only one core runs at a time, and
// only calls of weft or work() switch cores, so plain variables need no lock.
#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <cstdlib>
#include <set>
#include <string>
#include <weft/weft.hpp>

#include "tests/cores/cores.hpp"

using namespace std::chrono_literals;
namespace this_fiber = weft::this_fiber;
using cores::work;
using weft::priority;

/// The seed is fixed, so that a verdict changes only with the code.
inline std::uint64_t seed_of_cores() {
  const char* given = std::getenv("WEFT_TEST_SEED");
  return given ? std::stoull(given) : 1;
}

inline long microseconds_since(weft::clock::time_point start) { return (weft::clock::now() - start) / 1us; }

/// The compiler would otherwise keep the answer while the fiber moves.
inline pthread_t current_thread() {
  pthread_t (*volatile const ask)() = pthread_self;
  return ask();
}

template <class T>
void raise_to(T& highest, std::type_identity_t<T> value) {
  highest = std::max(highest, value);
}

struct on_cores : testing::TestWithParam<int> {
  const int workers = GetParam();

  /// Runs `scene` on a plain thread, and gives it the runtime.
  auto from_outside(std::size_t spares, auto scene) const {
    return cores::run(seed_of_cores(),
                      [&] { return scene(cores::start_runtime({.workers = workers, .spare_workers = spares})); });
  }
  /// Runs `scene` on a fiber, with no spares.
  auto simulate(auto scene) const {
    return from_outside(0, [&](weft::runtime& pool) { return pool.run(scene); });
  }

  /// Runs `body(0)` to `body(count - 1)` on fibers, and waits for them. None begins until all have started.
  static void fan_out(int count, auto body) {
    weft::wait_group all, all_there(count);
    for (int index = 0; index < count; ++index) all.go([&, index] { all_there.done(), all_there.wait(), body(index); });
    all.wait();
  }

  /// Runs `body` on one fiber of each worker. They all stay busy until the last has returned, so nothing is stolen.
  void on_each_worker(auto body) const {
    std::set<pthread_t> taken;
    int unfinished = workers;
    fan_out(workers, [&](int) {
      while (!taken.insert(current_thread()).second) work(50us), this_fiber::yield();
      {
        const weft::pin here;
        while (std::ssize(taken) != workers) work(50us), this_fiber::yield();
      }
      body();
      --unfinished;
      while (unfinished != 0) work(50us), this_fiber::yield();
    });
  }

  /// Starts `count` fibers that compute and yield for ever.
  static void keep_busy(int count, priority level = priority::normal) {
    for (int started = 0; started < count; ++started)
      weft::go({.priority = level}, [] {
        for (;; this_fiber::yield()) work(20us);
      });
  }
};

#define ON_SIMULATED_CORES(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(1, 2, 8, 64), testing::PrintToStringParamName())
