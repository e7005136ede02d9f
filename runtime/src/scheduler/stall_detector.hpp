#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>
#include <weft/clock.hpp>

#include "runtime/src/base/kernel_scheduling.hpp"
#include "runtime/src/scheduler/worker_threads.hpp"

namespace weft::detail {

/// Times each worker's turn for the watcher, and finds out why a long one doesn't end.
class stall_detector {
 public:
  /// A thread that waits for a CPU, or for a lock of weft's whose holder does, is stuck too, but has no cause of its
  /// own. A spare would make that worse, and then look stuck in its turn.
  enum class cause : std::uint8_t { none, computes, blocked };

  stall_detector(shared_state& shared, worker_threads& threads)
      : shared_(shared), threads_(threads), turns_(shared.capacity()) {}

  /// `elapsed` is the time since the last look.
  void update(clock::duration elapsed) noexcept {
    without_progress_ += elapsed;
    rivals_ = std::ranges::count_if(shared_.live(), [this](const worker_handle* each) {
      return !each->is_asleep() && cause_of(each->index()) != cause::blocked;
    });
    for (worker_handle* each : shared_.live()) {
      turn& seen = turns_[each->index()];
      const bool was_stuck = is_stuck(each->index());
      const std::uint64_t number = each->running() ? each->turns() : UINT64_MAX;
      if (number != UINT64_MAX && number == seen.number) {
        seen.length += elapsed;
        if (!is_stuck(each->index())) continue;
        each->set_stuck_for(seen.length);
        find_cause(*each, seen, !was_stuck);
      } else {
        if (seen.has_computed) without_progress_ = {};
        if (was_stuck) each->set_stuck_for({});
        seen = {.number = number};
      }
    }
  }

  /// At least so long. Zero if no fiber runs there, or its turn was first seen just now.
  clock::duration length_of_turn(std::size_t index) const noexcept { return turns_[index].length; }
  /// A look may come a little early.
  bool is_stuck(std::size_t index) const noexcept { return 10 * length_of_turn(index) >= 9 * tuning::watch_period; }
  cause cause_of(std::size_t index) const noexcept { return turns_[index].why; }
  /// The time since any turn began to compute, or ended after it had.
  clock::duration time_without_progress() const noexcept { return without_progress_; }
  /// True once in a turn, when it is found blocked after it has become a long stall.
  bool is_newly_blocked_for_long(std::size_t index) noexcept {
    turn& seen = turns_[index];
    return seen.why == cause::blocked && seen.length >= tuning::long_stall && !std::exchange(seen.was_counted, true);
  }

 private:
  struct turn {
    std::uint64_t number = UINT64_MAX;
    clock::duration length{};
    clock::duration cpu_when_stuck{}, cpu{};    // of its thread
    clock::duration cpu_used_at{}, asked_at{};  // two values of `length`
    cause why = cause::none;
    bool has_computed = false, was_counted = false;
  };

  void find_cause(const worker_handle& stuck, turn& seen, bool is_new) noexcept {
    // Asking the kernel takes microseconds, so it is asked seldom about a computation.
    if (seen.why == cause::computes && seen.length - seen.asked_at < tuning::longest_watch_period) return;
    seen.asked_at = seen.length;
    const clock::duration cpu = cpu_time_of(threads_.thread_of(stuck.index()));
    const bool has_run = std::exchange(seen.cpu, cpu) != cpu || is_new;
    if (has_run) seen.cpu_used_at = seen.length;
    if (is_new || (stuck.is_backing_off() && !seen.has_computed)) seen.cpu_when_stuck = cpu;
    if (stuck.is_backing_off() || (seen.why == cause::blocked && !has_run)) return;
    // Without /proc, a thread counts as blocked once it has gone without a CPU for longer than it takes the kernel to
    // give each of the others one.
    const bool may_be_queued = seen.length - seen.cpu_used_at < (rivals_ + 1) * tuning::longest_watch_period;
    if (!is_runnable(stuck.thread_id()).value_or(may_be_queued)) {
      seen.why = cause::blocked;
    } else if (2 * (cpu - seen.cpu_when_stuck) >= tuning::watch_period) {
      seen.why = cause::computes;
      if (!std::exchange(seen.has_computed, true)) without_progress_ = {};
    }
  }

  shared_state& shared_;
  worker_threads& threads_;
  std::vector<turn> turns_;
  clock::duration without_progress_{};
  clock::rep rivals_ = 0;  // the workers that may want a CPU
};

}  // namespace weft::detail
