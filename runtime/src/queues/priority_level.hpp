#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/queues/fifo_queue.hpp"

namespace weft::detail {

/// One worker's three queues of one priority, which it serves in rounds. A round takes all that was in the inbox when
/// it began, then some jobs, and then all the started fibers that were ready when it began.
///
/// A started fiber holds a stack, and usually has a client waiting. So the jobs of a round are rationed, and its length
/// doesn't depend on how many are queued. If a started fiber spawns n jobs, the next round starts n more, so that they
/// don't pile up in a closed loop.
class priority_level {
 public:
  bool empty() const noexcept { return !has_stealable() && inbox.empty(); }
  bool has_stealable() const noexcept { return !started.empty() || !jobs.empty(); }

  // The rest is for the owner.

  /// `nth` counts the jobs that the running turn has queued, from zero.
  void push_spawned(runnable& job, std::size_t nth) noexcept {
    jobs.push(job);
    // A job that earned places for its own children could make a round as long as the backlog.
    if (!runs_job_ && nth < earnable_in_a_turn_) ++jobs_earned_;
  }
  /// For a fiber that yields to the queued jobs. A few fibers that all yield then take turns in the order of their
  /// start.
  void earn_a_fork() noexcept { jobs_earned_ = std::max<std::size_t>(jobs_earned_, tuning::widest_fork); }
  /// It gets the next turn, and holds up the round for it.
  void push_ahead(runnable& item) noexcept {
    inbox.push_front(item);
    ++inbox_left_;
  }

  /// Null if there is none, or it isn't the started fibers' part of the round.
  [[gnu::always_inline]] runnable* pop_if_started_is_next() noexcept {
    if (started_left_ == 0 || (inbox_left_ | jobs_left_) != 0) return nullptr;
    runs_job_ = false;
    --started_left_;
    return started.pop();
  }
  [[gnu::always_inline]] runnable* pop() noexcept {
    runnable* const item = pop_if_started_is_next();
    return item ? item : pop_from_any_part();
  }

  /// Whether the last pop was from `jobs`.
  bool runs_job() const noexcept { return runs_job_; }

  void begin_round_if_over() noexcept {
    if ((inbox_left_ | jobs_left_ | started_left_) != 0) return;
    inbox_left_ = inbox.size();
    started_left_ = started.size();
    const std::size_t queued = jobs.size();
    const std::size_t share = 1 + (inbox_left_ + started_left_) / tuning::turns_per_job;
    jobs_left_ = std::min(queued, share + std::exchange(jobs_earned_, 0));
    // A lone burst of spawns earns little. One that adds to a backlog may be part of a loop, and has to be kept up
    // with.
    earnable_in_a_turn_ = std::clamp<std::size_t>(queued - jobs_left_, tuning::widest_fork, tuning::ring_size);
    // The share is one of time too. Otherwise a few slow fibers would hold back any number of quick jobs.
    extra_jobs_ = inbox_left_ + started_left_ != 0 ? queued - jobs_left_ : 0;
    jobs_left_ += extra_jobs_;
    most_job_time_ = static_cast<clock::rep>(share) * tuning::tick_period;
    if (extra_jobs_ == 0) job_time_ends_ = never;
  }

  fifo_queue started;
  fifo_queue jobs;
  alignas(cache_line) locked_queue inbox;  // which thieves don't look at

 private:
  static runnable* pop_from(auto& queue, std::size_t& left) noexcept {
    runnable* const item = left != 0 ? queue.pop() : nullptr;
    left = item ? left - 1 : 0;
    return item;
  }
  void drop_extra_jobs_if_late() noexcept {
    const clock::time_point now = clock::now();
    const clock::duration others_time = now - std::min(job_time_ends_, now);
    if (jobs_left_ == extra_jobs_)
      job_time_ends_ = now + std::min(others_time / int{tuning::turns_per_job}, most_job_time_);
    if (now >= job_time_ends_) jobs_left_ = 0;
  }
  [[gnu::noinline]] runnable* pop_from_any_part() noexcept {
    do {
      begin_round_if_over();
      runs_job_ = false;
      if (runnable* item = pop_from(inbox, inbox_left_)) return item;
      if (jobs_left_ != 0 && jobs_left_ <= extra_jobs_) drop_extra_jobs_if_late();
      if (runnable* job = pop_from(jobs, jobs_left_)) return runs_job_ = true, job;
      if (runnable* item = pop_from(started, started_left_)) return item;
    } while (!empty());
    return nullptr;
  }

  alignas(cache_line) std::size_t inbox_left_ = 0;  // these three are what remains of the round
  std::size_t jobs_left_ = 0;
  std::size_t started_left_ = 0;
  std::size_t jobs_earned_ = 0;  // for the next round
  std::size_t earnable_in_a_turn_ = tuning::widest_fork;
  bool runs_job_ = false;
  std::size_t extra_jobs_ = 0;       // so many of the round's jobs start only while their share of the time lasts
  clock::duration most_job_time_{};  // or one long turn would let a whole backlog go ahead
  clock::time_point job_time_ends_ = never;
};

}  // namespace weft::detail
