// Everything that one worker has to run, and the order that it runs it in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/runnable.hpp>

#include "runtime/src/locked_queue.hpp"
#include "runtime/src/next_slot.hpp"
#include "runtime/src/queue_sizes.hpp"
#include "runtime/src/run_queue.hpp"
#include "runtime/src/spawn_backlog.hpp"

namespace weft::detail {

/// The part that thieves see. `ring` and then `spill` are one first-in, first-out queue.
struct stealable_work {
  using ring_type = run_queue<runnable*, ring_size>;

  /// Leaves out the run-next slot, which its owner is about to empty.
  bool has_queued() const noexcept { return !ring.empty() || !spill.empty() || !backlog.empty(); }

  ring_type ring;
  alignas(cache_line) next_slot<runnable*> next;
  alignas(cache_line) locked_queue spill;
  spawn_backlog backlog;
};

/// The owner's side.
class ready_queue {
 public:
  ready_queue(stealable_work& work, bool has_thieves) noexcept
      : work_(work), ring_(work.ring, has_thieves), has_thieves_(has_thieves) {}

  bool empty() const noexcept { return work_.next.empty() && pinned_.empty() && !work_.has_queued(); }
  /// For any thread.
  std::size_t rough_size() const noexcept {
    return work_.ring.rough_size() + work_.spill.size() + work_.backlog.size() + (work_.next.empty() ? 0 : 1) +
           pinned_size_.load(relaxed);
  }

  void push(runnable& item) noexcept {
    if (!work_.spill.empty() || !ring_.push(&item)) [[unlikely]]
      work_.spill.push(item);
  }
  void push_all(runnable_list items) noexcept {
    while (runnable* item = items.pop()) push(*item);
  }
  void push_pinned(runnable& item) noexcept {
    pinned_.push(item);
    pinned_size_.store(pinned_.size(), relaxed);
  }

  /// Throws std::bad_alloc.
  void push_spawned(runnable& job) {
    if (ring_.size() + work_.spill.size() < ring_size) return push(job);
    work_.backlog.push(job);
  }

  /// Returns whether it pushed another fiber out of the run-next slot and into the queue.
  bool push_next(runnable& item) noexcept {
    runnable* displaced = work_.next.empty() ? nullptr : take_next();
    work_.next.fill(&item);
    if (displaced) push(*displaced);
    return displaced != nullptr;
  }

  runnable* pop() noexcept {
    if (!pinned_.empty() && (pinned_turn_ = !pinned_turn_)) [[unlikely]]
      return pop_pinned();
    if (runnable* next = work_.next.empty() ? nullptr : take_next()) {
      if (++streak_ <= longest_streak || !work_.has_queued()) return next;
      push(*next);
    }
    streak_ = 0;
    runnable* item = ring_.pop();
    return item ? item : refill_and_pop();
  }

  /// Queues up to `most` of the backlog. The worker calls these at intervals, so that a queue which never empties
  /// doesn't starve it.
  void admit_newest(std::size_t most) noexcept;
  void admit_oldest() noexcept;

  /// Each returns how many it took.
  std::size_t steal_queued(stealable_work& victim) noexcept;
  std::size_t steal_next(stealable_work& victim) noexcept;

 private:
  // Two fibers that wake each other would otherwise hold the run-next slot, and so the worker, for ever.
  static constexpr std::uint64_t longest_streak = 8;

  runnable* take_next() noexcept { return has_thieves_ ? work_.next.take() : work_.next.take_unshared(); }
  runnable* pop_pinned() noexcept {
    runnable* item = pinned_.pop();
    pinned_size_.store(pinned_.size(), relaxed);
    return item;
  }
  runnable* refill_and_pop() noexcept;
  std::size_t push_each(std::span<runnable*> items) noexcept;

  stealable_work& work_;
  stealable_work::ring_type::owner ring_;
  bool has_thieves_;
  bool pinned_turn_ = false;  // pinned fibers and the rest take turns
  std::uint64_t streak_ = 0;
  runnable_list pinned_;
  atomic<std::size_t> pinned_size_{0};
};

}  // namespace weft::detail
