// Everything that one worker has to run, and the order that it runs it in.
//
// Ready fibers wait in the `lane` of their priority. One that comes out of there begins a time slice, and may hand the
// rest of that on: to a fiber that it wakes, by the run-next slot, or to its own children, by the tree stack. When the
// slice ends, whatever is in those two goes to the back of the lane as one item. So a tree runs depth first, and yet
// gets no more turns than any one fiber.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <weft/detail/runnable.hpp>

#include "runtime/src/queues/lane.hpp"
#include "runtime/src/queues/next_slot.hpp"
#include "runtime/src/queues/shared_queue.hpp"
#include "runtime/src/queues/time_shares.hpp"
#include "runtime/src/queues/tree_stack.hpp"

namespace weft::detail {

class ready_queue {
 public:
  explicit ready_queue(bool has_thieves) noexcept
      : has_thieves_(has_thieves),
        tree_(has_thieves),
        lanes_{lane(has_thieves), lane(has_thieves), lane(has_thieves)} {}

  // For any thread.

  /// What the owner will run next. A woken fiber or a paused parent is worth stealing only from an owner that is slow
  /// to get to it.
  bool has_run_next() const noexcept { return !next_.empty() || !tree_.empty(); }
  /// What waits behind that, and may move.
  bool has_surplus() const noexcept;
  std::size_t rough_size() const noexcept;
  std::size_t pinned_size() const noexcept;
  const lane& normal_lane() const noexcept { return lanes_[normal_priority]; }
  /// Moves everything that isn't pinned, oldest first. Returns whether there was any. Without thieves, only the owner
  /// may.
  bool move_all_to(shared_queue& shared) noexcept;

  // For the owner. A `turn` is the number of the one that is under way.

  bool empty() const noexcept { return normal_lane().empty() && !has_run_next() && (!is_mixed() || others_empty()); }

  /// Whether any wait in the lane of the running fiber.
  bool has_queued_alike() const noexcept { return !lanes_[running_].empty(); }

  /// It changes whenever a started fiber of that priority leaves the queue, and so shows that the queue is moving.
  std::uint32_t progress(std::size_t priority) const noexcept {
    const turn_queue& started = lanes_[priority].of(queue_kind::started);
    return started.movable_departures() + started.pinned_departures();
  }

  void push_continued(runnable& item) noexcept { lane_for(item.priority).push_continued(item); }
  void push(runnable& item) noexcept { lane_for(item.priority).open(queue_kind::started).push(item); }
  void push_pinned(resumable& item) noexcept { lane_for(item.priority).open(queue_kind::started).push_pinned(item); }
  /// Takes a share for one of so many `workers`. Returns how many that was.
  std::size_t take_from(shared_queue& shared, std::size_t workers) noexcept;

  /// Returns whether it left a fiber in a lane: this one, or the one that was in the run-next slot.
  bool push_next(runnable& item) noexcept {
    runnable* displaced = &item;
    if (item.priority == running_) [[likely]] {
      displaced = take_next();
      next_.fill(&item);
    }
    if (displaced) push(*displaced);
    return displaced != nullptr;
  }

  /// The first few children of a turn go on the tree stack, in case their parent is about to wait for them.
  void push_spawned(runnable& job, std::uint64_t turn) noexcept;
  /// For a parent that is not going to wait for its children. They go behind the other jobs.
  void release_children(std::uint64_t turn) noexcept {
    if (spawning_turn_ == turn) [[unlikely]]
      release_fork();
  }
  /// Returns whether anything else waits besides it.
  bool push_parent(runnable& parent) noexcept {
    if (tree_.push_parent(parent)) [[likely]]
      return tree_.size() > 1;
    push(parent);
    return true;
  }

  /// Behind all that is ready, unless that is a batch of another fiber's jobs.
  void push_yielded(resumable& self, bool is_pinned, std::uint64_t turn) noexcept;
  /// The same and a pop, for the usual yield of a fiber that may move. Null, and nothing is done, for any other.
  [[gnu::always_inline]] runnable* swap_with_front(resumable& self) noexcept {
    runnable* front = is_mixed() || has_run_next() ? nullptr : lanes_[normal_priority].swap_with_front(self);
    return front ? begin_slice(front) : nullptr;
  }
  /// For a fiber that has used up the time slice. Its tree stays with it.
  void push_preempted(resumable& self, bool is_pinned, std::uint64_t turn) noexcept;
  /// For the time between two turns.
  void end_slice() noexcept;
  /// For a running fiber that changes its priority, or switches to a child of another.
  void set_running_priority(std::size_t priority) noexcept;

  [[gnu::always_inline]] runnable* pop() noexcept {
    if (is_mixed()) [[unlikely]]
      return pop_by_priority();
    return pop_from(lanes_[normal_priority]);
  }

  /// Whether fibers have moved between a lane and the tree stack since the last call. A worker that looked meanwhile
  /// may have missed them, and gone to sleep.
  bool has_moved_fibers() noexcept { return has_moved_fibers_ && std::exchange(has_moved_fibers_, false); }

  /// For a thief that has nothing. Each returns how many it took.
  std::size_t steal_queued(ready_queue& victim) noexcept;
  std::size_t steal_run_next(ready_queue& victim) noexcept;
  /// For a busy worker. Priorities share each worker's time, so they share the runtime's only if each has some of all.
  std::size_t steal_missing_priorities(ready_queue& victim) noexcept;

 private:
  // How often a slice is handed on outside a tree. Two fibers that wake each other count as one, but not for long.
  static constexpr std::uint32_t longest_streak = 8;

  /// False if everything here has the normal priority, and then the others cost nothing.
  bool is_mixed() const noexcept { return is_mixed_.load(relaxed); }
  bool others_empty() const noexcept { return lanes_.front().empty() && lanes_.back().empty(); }
  lane& lane_for(std::size_t priority) noexcept {
    if (priority == normal_priority) [[likely]]
      return lanes_[normal_priority];
    is_mixed_.store(true, relaxed);
    return lanes_[priority];
  }
  runnable* take_next() noexcept {
    if (next_.empty()) return nullptr;
    return has_thieves_ ? next_.take() : next_.take_unshared();
  }

  [[gnu::always_inline]] runnable* pop_from(lane& own) noexcept {
    if (!tree_.empty()) {
      if (runnable* item = pop_in_tree()) return item;
    } else if (runnable* next = take_next()) {
      if (++streak_ <= longest_streak || own.empty() || !next->started) return next;
      push(*next);
    }
    return begin_slice(own.pop());
  }
  [[gnu::always_inline]] runnable* begin_slice(runnable* item) noexcept {
    streak_ = 0;
    tree_.set_age(0);
    if (item && item->tree_age != 0) [[unlikely]]
      resume_tree(*item);
    return item;
  }
  void resume_tree(runnable& top) noexcept;
  runnable* pop_in_tree() noexcept;
  runnable* pop_by_priority() noexcept;
  void push_to(queue_kind kind, resumable& self, bool is_pinned) noexcept;
  bool has_made_a_batch(std::uint64_t turn) const noexcept;
  void release_fork() noexcept;
  void queue_jobs(runnable_list jobs) noexcept;
  runnable_list age_tree() noexcept;
  void queue_split_off(runnable_list oldest) noexcept;
  void queue_slice(runnable* top) noexcept;
  std::size_t push_if_any(runnable* item) noexcept;

  const bool has_thieves_;
  atomic<bool> is_mixed_{false};
  bool has_moved_fibers_ = false;
  std::uint8_t running_ = normal_priority;  // of the running fiber, the run-next slot and the tree stack
  std::uint32_t streak_ = 0;
  std::uint64_t spawning_turn_ = UINT64_MAX;  // the last in which a job was spawned
  std::size_t spawned_ = 0;                   // in that turn
  time_shares shares_;

  // Thieves write these.
  alignas(cache_line) next_slot next_;
  tree_stack tree_;
  std::array<lane, priority_count> lanes_;
};

}  // namespace weft::detail
