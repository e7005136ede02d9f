// Figures that one thread keeps and any may read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Release and acquire: see shared_state::live_fibers() and explain/deadlock.cpp.
class counter {
 public:
  void add(std::uint64_t amount = 1) noexcept { value_.store(value_.load(relaxed) + amount, release); }
  void take_back() noexcept { value_.store(value_.load(relaxed) - 1, relaxed); }
  std::uint64_t get() const noexcept { return value_.load(acquire); }

 private:
  atomic<std::uint64_t> value_{0};
};

/// Its total goes on rising while it runs, so a worker that is stuck shows as busy.
class stopwatch {
 public:
  void start(clock::time_point now) noexcept { state_.store(state_.load(relaxed) - 2 * ticks(now) + 1, relaxed); }
  void stop(clock::time_point now) noexcept { state_.store(state_.load(relaxed) + 2 * ticks(now) - 1, relaxed); }

  /// It never falls, which a monitoring system would take for a restart.
  clock::duration total() const noexcept {
    const clock::rep now = ticks(clock::now()), state = state_.load(relaxed);
    const clock::rep found = state % 2 == 0 ? state / 2 : (state - 1) / 2 + now;
    clock::rep highest = highest_.load(relaxed);
    while (highest < found && !highest_.compare_exchange_weak(highest, found, relaxed)) continue;
    return clock::duration(std::max(highest, found));
  }

 private:
  static clock::rep ticks(clock::time_point when) noexcept { return when.time_since_epoch().count(); }

  atomic<clock::rep> state_{0};  // twice the total; while it runs, less twice the time of the start, plus one
  mutable atomic<clock::rep> highest_{0};
};

}  // namespace weft::detail
