#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/src/queues/turn_queue.hpp"

namespace weft::detail {

enum class queue_kind : std::uint8_t { started, jobs };
inline constexpr queue_kind queue_kinds[] = {queue_kind::started, queue_kind::jobs};

/// One worker's ready fibers of one priority.
///
/// A fiber that has started holds a stack, and usually has a client waiting. So it never queues behind jobs: the two
/// kinds have a queue each. A turn that adds jobs to a backlog is followed by as many from that backlog, so they don't
/// pile up. Apart from that, a job starts after every few turns.
///
/// A fiber that parked only so that its socket call could be batched has had its wait. It is *continued*, and goes
/// ahead of the other started fibers.
class lane {
 public:
  /// The most jobs that start between the turns of two started fibers.
  static constexpr std::size_t longest_run_of_jobs = 256;

  /// The most turns of started fibers between two jobs. A job may be far slower than a turn, if only for its cold
  /// stack.
  static constexpr std::size_t longest_run_of_started = 16;

  explicit lane(bool has_thieves) noexcept : started_(has_thieves), jobs_(has_thieves), continued_(has_thieves) {}

  // For any thread.

  turn_queue& of(queue_kind kind) noexcept { return kind == queue_kind::jobs ? jobs_ : started_; }
  const turn_queue& of(queue_kind kind) const noexcept { return kind == queue_kind::jobs ? jobs_ : started_; }
  bool has_movable() const noexcept {
    return started_.has_movable() || jobs_.has_movable() || continued_.has_movable();
  }
  std::size_t movable_size() const noexcept {
    return started_.movable_size() + jobs_.movable_size() + continued_.movable_size();
  }
  std::size_t pinned_size() const noexcept { return started_.pinned_size() + jobs_.pinned_size(); }
  bool move_continued_to(locked_queue& shared) noexcept { return continued_.move_all_to(shared); }

  // For the owner.

  bool empty() const noexcept { return !has_started() && !has_jobs(); }
  bool has_jobs() const noexcept { return may_have_jobs_ && !jobs_.empty(); }
  /// Whether it has more jobs than anything that has started is made to wait for.
  bool has_batch() const noexcept { return jobs_.movable_size() > longest_run_of_jobs; }

  /// For pushing. A started fiber among the jobs is one that has yielded to them.
  turn_queue& open(queue_kind kind) noexcept {
    if (kind == queue_kind::jobs) may_have_jobs_ = true;
    return of(kind);
  }
  void push_continued(runnable& item) noexcept {
    may_have_continued_ = true;
    continued_.push(item);
  }
  /// For jobs that the running fiber has spawned.
  void count_spawns(std::size_t count) noexcept { spawned_ += count; }
  /// For a fiber that has had a whole time slice, which is worth many turns.
  void let_a_job_go_next() noexcept { run_of_started_ = longest_run_of_started; }

  [[gnu::always_inline]] runnable* pop() noexcept { return may_have_jobs_ ? pop_beside_jobs() : pop_started(); }
  [[gnu::always_inline]] runnable* swap_with_front(runnable& item) noexcept {
    return may_have_jobs_ || may_have_continued_ ? nullptr : started_.swap_with_front(item);
  }

  /// Returns how many it took.
  std::size_t steal_from(lane& victim) noexcept;

 private:
  bool has_started() const noexcept { return !started_.empty() || (may_have_continued_ && !continued_.empty()); }
  [[gnu::always_inline]] runnable* pop_started() noexcept {
    return may_have_continued_ ? pop_continued_first() : started_.pop();
  }
  runnable* pop_continued_first() noexcept;
  runnable* pop_beside_jobs() noexcept;
  runnable* pop_job() noexcept;

  bool may_have_jobs_ = false;
  bool may_have_continued_ = false;
  std::size_t jobs_owed_ = 0;       // before the next started fiber
  std::size_t backlog_ = 0;         // when the last started fiber was popped, until the next pop
  std::size_t spawned_ = 0;         // since then
  std::size_t run_of_started_ = 0;  // since the last job
  turn_queue started_;
  turn_queue jobs_;
  turn_queue continued_;
};

}  // namespace weft::detail
