// Everything that one worker has to run, and the order that it runs it in.
//
// Ready fibers wait in the `priority_level` of their priority. A fiber that comes out of there begins a time slice, and
// may hand the rest of it on: to a fiber that it wakes, by the run-next slot, or to its own children, by the child
// stack. When the slice ends, whatever is in those two goes to the back of the queue as one item. So a tree runs depth
// first, and yet gets no more turns than any one fiber.
//
// Only the owner has the `run_queue`. Every other thread has a `run_queue::remote`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/src/queues/child_stack.hpp"
#include "runtime/src/queues/priority_level.hpp"
#include "runtime/src/queues/time_shares.hpp"

namespace weft::detail {

class run_queue {
 public:
  class remote;

  bool empty() const noexcept { return levels_[normal_priority].empty() && !has_run_next() && others_are_empty(); }

  void push(runnable& item) noexcept { level_for(item).started.push(item); }
  void push_job(runnable& job) noexcept { level_for(job).jobs.push(job); }
  void push_pinned(runnable& item) noexcept {
    priority_level& own = level_for(item);
    own.begin_round_if_over();  // or it would go ahead of all that is ready
    own.inbox.push(item);
  }
  /// For a fiber that parked in the middle of its turn, only so that its socket call could be batched.
  void push_ahead(runnable& item) noexcept {
    level_for(item).push_ahead(item);
    inbox_has_movable_.store(true, release);
  }
  /// Returns whether it left a fiber in a queue: this one, or the one that was in the run-next slot.
  bool push_next(runnable& item) noexcept {
    runnable* displaced = &item;
    if (item.priority == running_) [[likely]] {
      displaced = take_next();
      next_.store(&item, release);  // pairs with the acquire in take_next()
    }
    return push_if_any(displaced) != 0;
  }
  /// For a parent that pauses for its child. Returns whether anything else waits besides it.
  bool push_parent(runnable& parent) noexcept {
    return children_.push(parent) ? children_.size() > 1 : push_if_any(&parent) != 0;
  }

  // A `turn` is the number of the one that is under way.

  /// The first few children of a turn go on the child stack, in case their parent is about to wait for them.
  void push_spawned(runnable& job, std::uint64_t turn) noexcept;
  std::size_t spawned_in(std::uint64_t turn) const noexcept { return spawning_turn_ == turn ? spawned_ : 0; }
  /// For a fiber that is not going to wait for the children of its turn. They go behind the other jobs.
  void release_children(std::uint64_t turn) noexcept {
    if (spawning_turn_ == turn) [[unlikely]]
      release_top_jobs(stacked_);
  }
  /// A yield lets the older jobs on the stack go first too. But their parent waits, so they don't go behind a backlog.
  void release_for_yield(std::uint64_t turn) noexcept {
    running_level().jobs.size() > tuning::ring_size ? release_children(turn) : release_top_jobs(SIZE_MAX);
  }
  priority_level& running_level() noexcept { return levels_[running_]; }

  /// Ends the time slice, if the worker `has_given_turns` since its last tick. `is_one_coming` if the caller is about
  /// to push a fiber, which then waits like those that are queued.
  void tick(bool has_given_turns, bool is_one_coming) noexcept;
  /// For a running fiber that changes its priority, or switches to a child of another.
  void set_running_priority(std::size_t priority) noexcept;

  [[gnu::always_inline]] runnable* pop() noexcept {
    if (runnable* item = is_mixed_ ? nullptr : pop_from(levels_[normal_priority])) [[likely]]
      return item;
    return pop_by_priority();
  }
  /// A pop and a push, for the usual yield of a fiber that may move. Null, and nothing is done, for any other.
  [[gnu::always_inline]] runnable* swap_with_front(runnable& self) noexcept {
    priority_level& own = levels_[normal_priority];
    runnable* const front = is_mixed_ || has_run_next() || !own.jobs.empty() ? nullptr : own.pop_if_started_is_next();
    if (!front) return nullptr;
    own.started.push(self);
    return begin_slice(front);
  }
  /// Whether fibers have moved between a queue and the child stack since the last call. A worker that looked meanwhile
  /// may have missed them, and gone to sleep.
  bool has_moved_fibers() noexcept { return has_moved_fibers_ && std::exchange(has_moved_fibers_, false); }

  // Each of these returns how many it took.

  /// For a worker that has nothing.
  std::size_t steal_queued(remote victim) noexcept;
  std::size_t steal_run_next(remote victim) noexcept;
  /// For a busy worker. Priorities share each worker's time, so they share the runtime's only if each has some of all.
  std::size_t steal_missing_priorities(remote victim) noexcept;
  /// Takes up to `most` from each queue of the first `priorities`, but makes no queue here longer than `longest`.
  std::size_t steal_from_stuck(remote victim, std::size_t priorities, std::size_t most, std::size_t longest) noexcept;

 private:
  bool has_run_next() const noexcept { return next_.load(relaxed) != nullptr || !children_.empty(); }
  bool others_are_empty() const noexcept { return levels_.front().empty() && levels_.back().empty(); }
  priority_level& level_for(const runnable& item) noexcept {
    if (item.priority == normal_priority) [[likely]]
      return levels_[normal_priority];
    is_mixed_ = true;
    return levels_[item.priority];
  }
  runnable* take_next() noexcept { return next_.load(relaxed) ? next_.exchange(nullptr, acquire) : nullptr; }
  std::size_t push_if_any(runnable* item) noexcept {
    if (item) push(*item);
    return item ? 1 : 0;
  }

  [[gnu::always_inline]] runnable* pop_from(priority_level& own) noexcept {
    if (!children_.empty()) {
      if (runnable* item = pop_in_tree()) return item;
    } else if (runnable* next = take_next()) {
      if (++handoffs_ <= tuning::longest_handoff_chain || !next->started || own.empty()) return next;
      push(*next);
    }
    return begin_slice(own.pop());
  }
  [[gnu::always_inline]] runnable* begin_slice(runnable* item) noexcept {
    handoffs_ = 0;
    children_.set_age(0);
    if (item && item->tree_age != 0) [[unlikely]]
      resume_tree(*item);
    return item;
  }
  void release_top_jobs(std::size_t most) noexcept;
  void resume_tree(runnable& top) noexcept;
  void suspend_slice() noexcept;
  runnable* pop_in_tree() noexcept;
  runnable* pop_by_priority() noexcept;

  bool is_mixed_ = false;  // if not, only the normal priority is served, and the others cost nothing
  bool has_moved_fibers_ = false;
  std::uint8_t running_ = normal_priority;    // of the running fiber, the run-next slot and the child stack
  std::uint32_t handoffs_ = 0;                // in this time slice
  std::uint64_t spawning_turn_ = UINT64_MAX;  // the last in which a job was spawned
  std::size_t spawned_ = 0, stacked_ = 0;     // in that turn, and how many of those are on the child stack
  time_shares shares_;
  atomic<bool> inbox_has_movable_{false};  // it may also be true in vain

  // Other threads write these.
  alignas(cache_line) atomic<runnable*> next_{nullptr};
  child_stack children_;
  std::array<priority_level, priority_count> levels_;
};

/// What any thread may do to a worker's run_queue. A thief passes it to the steal functions of its own.
class run_queue::remote {
 public:
  explicit remote(run_queue& queue) noexcept : queue_(queue) {}

  bool empty() const noexcept { return queue_.empty(); }
  std::size_t size() const noexcept;
  /// What the owner will run next. That is worth stealing only from an owner that is slow to get to it.
  bool has_run_next() const noexcept { return queue_.has_run_next(); }
  /// What waits behind that, outside the inboxes.
  bool has_surplus() const noexcept;
  bool has_inbox_items() const noexcept;
  const priority_level& level(std::size_t priority) const noexcept { return queue_.levels_[priority]; }

  void push(runnable& item) const noexcept { queue_.levels_[item.priority].started.push_to_overflow(item); }
  void push_job(runnable& job) const noexcept { queue_.levels_[job.priority].jobs.push_to_overflow(job); }
  void push_to_inbox(runnable& item, bool is_pinned) const noexcept {
    queue_.levels_[item.priority].inbox.push(item);
    if (!is_pinned) queue_.inbox_has_movable_.store(true, release);
  }
  /// For a rescue: empties the run-next slot and the child stack, and takes from the inboxes what `may_move`.
  runnable_list take_reserved(bool (*may_move)(const runnable&)) const noexcept;
  runnable_list take_from_inboxes(bool (*is_wanted)(const runnable&)) const noexcept;

 private:
  friend class run_queue;

  run_queue& queue_;
};

}  // namespace weft::detail
