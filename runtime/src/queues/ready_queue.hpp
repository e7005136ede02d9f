// Everything that one worker has to run, and the order that it runs it in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/runnable.hpp>

#include "runtime/src/queues/locked_queue.hpp"
#include "runtime/src/queues/next_slot.hpp"
#include "runtime/src/queues/paused_parents.hpp"
#include "runtime/src/queues/queue_sizes.hpp"
#include "runtime/src/queues/run_queue.hpp"
#include "runtime/src/queues/spawn_backlog.hpp"

namespace weft::detail {

/// The run-next slot comes first, then the parents, and then `ring_` and `spill_`, which are one first-in, first-out
/// queue. Pinned fibers take turns with all of those.
class ready_queue {
 public:
  explicit ready_queue(bool has_thieves) : has_thieves_(has_thieves), ring_(has_thieves), parents_(has_thieves) {}

  // For any thread.

  /// What the owner will run next: a woken fiber or a paused parent. It is worth stealing only from an owner that is
  /// slow to get to it.
  bool has_run_next() const noexcept { return !next_.empty() || !parents_.empty(); }
  /// What waits behind that.
  bool has_surplus() const noexcept { return has_queued() || parents_.size() > 1; }
  std::size_t rough_size() const noexcept;

  // For the owner.

  bool empty() const noexcept { return !has_queued() && !has_run_next() && pinned_.empty(); }

  void push(runnable& item) noexcept {
    if (!spill_.empty() || !ring_.push(&item)) [[unlikely]]
      spill(item);
  }
  void push_all(runnable_list items) noexcept;
  void push_pinned(runnable& item) noexcept;

  /// Throws std::bad_alloc. The ring is filled even if there is a backlog: a spawner then waits its turn behind what it
  /// has spawned, and can't outrun the worker.
  void push_spawned(runnable& job) {
    if (ring_.size() + spill_.size() < ring_size) return push(job);
    backlog_.push(job);
  }

  /// Returns whether it pushed another fiber out of the run-next slot and into the queue.
  bool push_next(runnable& item) noexcept {
    runnable* displaced = take_next();
    next_.fill(&item);
    if (displaced) push(*displaced);
    return displaced != nullptr;
  }

  /// Returns whether another parent waits too.
  bool push_parent(paused_parents::place& newest) noexcept {
    parents_.push(newest);
    return parents_.size() > 1;
  }

  [[gnu::always_inline]] runnable* pop() noexcept {
    if (!pinned_.empty() && (pinned_turn_ = !pinned_turn_)) [[unlikely]]
      return pop_pinned();
    if (runnable* next = take_next()) {
      if (++next_streak_ <= longest_streak || (!has_queued() && parents_.empty())) return next;
      push(*next);
    }
    next_streak_ = 0;
    if (!parents_.empty()) return pop_beside_parents();
    return pop_queued();
  }

  /// The worker calls these at intervals, so that a queue which never empties doesn't starve the backlog, nor the
  /// newest spawns the oldest.
  void admit_newest(std::size_t most) noexcept;
  void admit_oldest() noexcept;

  /// Each returns how many it took.
  std::size_t steal_queued(ready_queue& victim) noexcept;
  std::size_t steal_run_next(ready_queue& victim) noexcept;

 private:
  // Two fibers that wake each other, or one that keeps spawning, would otherwise hold the worker for ever.
  static constexpr std::uint64_t longest_streak = 8;

  bool has_queued() const noexcept { return !ring_.empty() || !spill_.empty() || !backlog_.empty(); }
  runnable* take_next() noexcept {
    if (next_.empty()) return nullptr;
    return has_thieves_ ? next_.take() : next_.take_unshared();
  }
  runnable* pop_queued() noexcept {
    runnable* item = ring_.pop();
    if (!item) return refill_and_pop();
    // Each fiber has a page of its own, so in a long queue the next is out of the TLB.
    if (const auto* following = reinterpret_cast<const char*>(ring_.guess_front())) {
      __builtin_prefetch(following, 1);
      __builtin_prefetch(following + cache_line, 1);
    }
    return item;
  }
  runnable* pop_beside_parents() noexcept;
  runnable* pop_pinned() noexcept;
  runnable* refill_and_pop() noexcept;
  void spill(runnable& item) noexcept;
  std::size_t push_if_any(runnable* item) noexcept;
  std::size_t push_each(std::span<runnable*> items) noexcept;

  const bool has_thieves_;
  bool pinned_turn_ = false;
  std::uint64_t next_streak_ = 0;
  std::uint64_t parent_streak_ = 0;
  runnable_list pinned_;
  atomic<std::size_t> pinned_size_{0};

  // Thieves write these.
  run_queue<runnable*, ring_size> ring_;
  alignas(cache_line) next_slot next_;
  paused_parents parents_;
  alignas(cache_line) locked_queue spill_;
  spawn_backlog backlog_;
};

}  // namespace weft::detail
