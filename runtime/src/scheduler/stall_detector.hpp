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
    for (worker_handle* each : shared_.live()) {
      turn& seen = turns_[each->index()];
      const std::uint64_t number = each->running() ? each->turns() : UINT64_MAX;
      if (number == UINT64_MAX || number != seen.number) {
        if (seen.has_computed) without_progress_ = {};
        if (each->is_stuck()) each->set_stuck_for({});
        seen = {.number = number};
      } else if (10 * (seen.length += elapsed) >= 9 * tuning::watch_period) {  // a look may come a little early
        find_cause(*each, seen, !each->is_stuck());
        each->set_stuck_for(seen.length);
      }
    }
  }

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
    // Reading /proc can take 30 µs, which a fiber on the watcher's CPU would feel. So a computation is asked about
    // seldom, and its CPU time is answer enough if it has had a CPU for most of the time.
    if (seen.why == cause::computes && seen.length - seen.asked_at < tuning::longest_watch_period) return;
    const clock::duration cpu = cpu_time_of(threads_.thread_of(stuck.index()));
    const clock::duration used = cpu - std::exchange(seen.cpu, cpu);
    const bool is_busy = 2 * used >= seen.length - std::exchange(seen.asked_at, seen.length) && !is_new;
    if (is_new || used != clock::duration::zero()) seen.cpu_used_at = seen.length;
    if (is_new || (stuck.is_backing_off() && !seen.has_computed)) seen.cpu_when_stuck = cpu;
    if (stuck.is_backing_off() || (seen.why == cause::blocked && seen.cpu_used_at != seen.length)) return;
    if (!is_busy && !wants_cpu(stuck, seen)) {
      seen.why = cause::blocked;
    } else if (2 * (cpu - seen.cpu_when_stuck) >= tuning::watch_period) {
      seen.why = cause::computes;
      if (!std::exchange(seen.has_computed, true)) without_progress_ = {};
    }
  }

  // Without /proc, it does until it has gone without one for longer than the kernel takes to get round all its rivals.
  bool wants_cpu(const worker_handle& stuck, const turn& seen) const noexcept {
    if (const auto known = is_runnable(stuck.thread_id())) return *known;
    const auto rivals = std::ranges::count_if(shared_.live(), [this](const worker_handle* each) {
      return !each->is_asleep() && cause_of(each->index()) != cause::blocked;
    });
    return seen.length - seen.cpu_used_at < (rivals + 1) * tuning::longest_watch_period;
  }

  shared_state& shared_;
  worker_threads& threads_;
  std::vector<turn> turns_;
  clock::duration without_progress_{};
};

}  // namespace weft::detail
