#pragma once

#include <algorithm>
#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Counts a worker's turns, and says when it must look up from its queue to read the clock and do its chores.
///
/// Reading the clock costs more than a switch, so it is done every so many turns. That number follows the length of
/// the turns, so that slow fibers don't make timers late. When turns suddenly lengthen, the watcher makes the chores
/// due.
class chore_clock {
 public:
  /// How often a busy worker polls its sockets. An empty poll costs about a microsecond, so that is half a percent.
  static constexpr clock::duration poll_period = std::chrono::microseconds(250);

  /// How long a fiber whose waits all succeed at once may keep the worker. Giving way costs a few hundred nanoseconds.
  static constexpr clock::duration time_slice = std::chrono::microseconds(100);
  /// The same at background priority, where a poll follows each. A request that needs several turns would otherwise
  /// wait a poll period for each of them, behind work that was meant to use only the time that is left over.
  static constexpr clock::duration background_slice = std::chrono::microseconds(20);

  std::uint64_t turns() const noexcept { return turns_.load(relaxed); }
  void count_turn() noexcept { turns_.store(turns() + 1, relaxed); }
  bool are_due() const noexcept { return turns() >= chores_at_.load(relaxed); }

  /// For any thread: makes the chores due at the next switch. The caller has fenced since it made its request, or made
  /// it sequentially consistent. The worker fences in schedule() and then looks, so either it sees the request or the
  /// chores stay due.
  void make_due() noexcept { chores_at_.exchange(0, seq_cst); }

  /// Whether turns are long enough that waking another worker costs less than waiting for this one.
  bool has_long_turns() const noexcept { return long_turns_.load(relaxed); }
  /// Whether it does its chores after every turn.
  bool has_slow_turns() const noexcept { return interval_ == 1; }
  clock::time_point last_measured() const noexcept { return measured_at_; }

  /// Returns the number of turns since the last time.
  std::uint64_t measure(clock::time_point now) noexcept {
    const std::uint64_t taken = turns() - measured_turns_;
    if (taken > 0) {
      const auto each = std::max((now - measured_at_) / static_cast<clock::rep>(taken), clock::duration(1));
      const auto fitting = static_cast<std::uint64_t>(chore_period / each);
      interval_ = std::clamp<std::uint64_t>(fitting, 1, std::min(2 * interval_, longest_interval));
      if (const bool is_long = each >= long_turn; is_long != has_long_turns()) long_turns_.store(is_long, relaxed);
    }
    schedule(now);
    return taken;
  }

  /// After being idle, which is no part of a turn. What comes next may be slower than what came before.
  void restart(clock::time_point now) noexcept {
    interval_ = std::min(interval_, interval_after_idling);
    schedule(now);
  }

 private:
  static constexpr clock::duration chore_period = std::chrono::microseconds(50);
  static constexpr clock::duration long_turn = std::chrono::microseconds(5);  // about what a wake-up costs the waker
  static constexpr std::uint64_t longest_interval = 64;
  static constexpr std::uint64_t interval_after_idling = 4;

  void schedule(clock::time_point now) noexcept {
    measured_at_ = now;
    measured_turns_ = turns();
    chores_at_.store(measured_turns_ + interval_, relaxed);
    full_fence();
  }

  atomic<std::uint64_t> turns_{0};
  atomic<std::uint64_t> chores_at_{0};
  atomic<bool> long_turns_{true};
  std::uint64_t interval_ = 1;
  std::uint64_t measured_turns_ = 0;
  clock::time_point measured_at_;
};

}  // namespace weft::detail
