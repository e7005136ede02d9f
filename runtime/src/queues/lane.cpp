#include "runtime/src/queues/lane.hpp"

#include <utility>

namespace weft::detail {

[[gnu::noinline]] runnable* lane::pop_continued_first() noexcept {
  if (runnable* item = continued_.pop()) return item;
  may_have_continued_ = false;
  return started_.pop();
}

runnable* lane::pop_beside_jobs() noexcept {
  if (backlog_ != 0) jobs_owed_ = std::min(spawned_, std::exchange(backlog_, 0));
  if (jobs_owed_ == 0 && run_of_started_ < longest_run_of_started && has_started()) {
    if (runnable* resumed = pop_started()) {
      backlog_ = std::clamp<std::size_t>(jobs_.movable_size(), 1, longest_run_of_jobs);
      spawned_ = 0;
      ++run_of_started_;
      return resumed;
    }
  }
  run_of_started_ = 0;
  if (runnable* job = pop_job()) {
    if (jobs_owed_ != 0) --jobs_owed_;
    return job;
  }
  may_have_jobs_ = false;
  jobs_owed_ = 0;
  return pop_started();
}

// A fiber that has yielded to the jobs goes on to wait behind the started fibers.
runnable* lane::pop_job() noexcept {
  for (;;) {
    const std::uint32_t pinned_before = jobs_.pinned_departures();
    runnable* item = jobs_.pop();
    if (!item || !item->started) return item;
    if (jobs_.pinned_departures() != pinned_before) {
      started_.push_pinned(static_cast<resumable&>(*item));
    } else {
      started_.push(*item);
    }
  }
}

std::size_t lane::steal_from(lane& victim) noexcept {
  if (const std::size_t count = started_.steal_from(victim.started_)) return count;
  if (const std::size_t count = started_.steal_from(victim.continued_)) return count;
  return victim.jobs_.has_movable() ? open(queue_kind::jobs).steal_from(victim.jobs_) : 0;
}

}  // namespace weft::detail
