// Gives one worker's fibers their turns. This is the hot path: parking, yielding, spawning and ending.
//
// A fiber that parks switches straight to the next. It goes by way of the worker's loop, which runs on the thread's own
// stack, only for chores, for a cold stack, or when no fiber is ready to resume. So whatever is slow or deep happens
// there, and not on a user's small stack.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/src/base/counters.hpp"
#include "runtime/src/base/doorbell.hpp"
#include "runtime/src/dispatch/chore_clock.hpp"
#include "runtime/src/dispatch/crew.hpp"
#include "runtime/src/dispatch/dormant_jobs.hpp"
#include "runtime/src/dispatch/observer.hpp"
#include "runtime/src/dispatch/placement.hpp"
#include "runtime/src/fiber/fiber.hpp"
#include "runtime/src/fiber/fiber_cache.hpp"
#include "runtime/src/fiber/job_memory.hpp"
#include "runtime/src/fiber/plain_thread.hpp"
#include "runtime/src/queues/ready_queue.hpp"
#include "runtime/src/stacks/exception_state.hpp"

namespace weft::detail {

class poller;

class dispatcher {
 public:
  /// `turn_observer` is null unless something has to see each turn. It only remembers `events`.
  dispatcher(detail::crew& peers, std::size_t index, doorbell& bell, poller& events, observer* turn_observer);

  /// The base of every fiber's stack.
  [[noreturn]] static void fiber_main(context::transfer from);

  // For code that runs on this worker. After a call that switches, the caller may be on another.

  /// Switches away from a fiber whose wake-up someone now owes.
  void suspend(fiber& self) noexcept;
  void yield(fiber& self) noexcept;
  /// For a fiber whose budget has run out.
  void look_at_slice(fiber& self) noexcept { loop_picks_every_turn_ ? yield(self) : preempt_if_slice_is_over(self); }
  /// Reads the clock.
  void preempt_if_slice_is_over(fiber& self) noexcept;

  void count_spawn() noexcept { spawned_.add(); }
  void spawn(job& work) noexcept;
  void spawn_and_switch(fiber& self, job& work) noexcept;
  /// For a fiber that is about to wait for something that its new children can't give it.
  void release_children() noexcept { ready_.release_children(turns()); }
  void count_end(fiber& self) noexcept {
    if (self.identity() == 0) return;
    self.id_or_mark.store(0, relaxed);
    finished_.add();
  }

  bool may_run(const fiber& woken) const noexcept {
    return woken.host == this || (woken.pins == 0 && &woken.host->crew_ == &crew_);
  }
  /// For a fiber that is woken alone.
  void run_next(fiber& woken) noexcept;
  /// For one of several. The caller then offers them.
  void enqueue(fiber& woken) noexcept {
    if (woken.pins) [[unlikely]]
      return ready_.push_pinned(woken);
    ready_.push(woken);
  }
  /// It has a client waiting, as a woken fiber has, and so waits behind no batch of jobs.
  void queue_woken(dormant_job& woken) noexcept;
  /// Calls another worker to what has been queued, unless one is searching already.
  void offer_work() noexcept {
    if (has_peers_) crew_.offer(index_);
  }

  /// For a fiber that makes its first pin, or destroys its last.
  void count_pinned(int change) noexcept { pinned_fibers_ += change; }
  /// For one that parks under a thread lock, or resumes there.
  void count_parked_under_lock(int change) noexcept { parked_under_locks_ += change; }
  bool has_parked_under_locks() const noexcept { return parked_under_locks_ != 0; }
  /// Waits that no other fiber has to end. One may begin here and end elsewhere: only the crew's sum is right.
  /// Each counts as one, or as `outside_wait` if it is for the kernel or a blocking call.
  void count_self_ending_waits(std::uint64_t change) noexcept { self_ending_waits_.add(change); }
  static constexpr std::uint64_t outside_wait = 1ULL << 32;
  void tell_observer_of_name(const fiber& self) noexcept {
    if (observer_) observer_->renamed(index_, self);
  }
  job_memory& recycled_jobs() noexcept { return recycled_jobs_; }

  // For the worker's loop.

  void adopt_thread() noexcept;
  void leave_thread() noexcept;
  /// What a fiber took from the queue but could not switch to. It has the next turn.
  runnable* take_deferred() noexcept { return std::exchange(deferred_, nullptr); }
  /// Who has the next turn, or null.
  [[gnu::always_inline]] runnable* pop() noexcept {
    runnable* next = ready_.pop();
    if (ready_.has_moved_fibers()) [[unlikely]]
      offer_surplus();
    return next;
  }
  /// Null if `next` is a job, and no stack can be had for it.
  fiber* make_resumable(runnable& next) noexcept;
  /// Returns when some fiber switches back to the loop.
  void give_turn(fiber& next) noexcept;
  /// For a simulation, in which the loop picks every turn. Returns when `next` parks, yields, ends or has made `budget`
  /// calls that could wait.
  void give_single_turn(fiber& next, std::int32_t budget) noexcept;
  /// The same for a loop that must see each turn end, and leaves the budget alone.
  void give_one_turn_only(fiber& next) noexcept;
  /// Moves what other threads have sent into the ready queue: the inbox, and unless it is off duty, a share of the
  /// shared queue.
  void admit_from_outside() noexcept;
  /// The last of the chores, if a fiber has run since they were last done.
  void end_slice() noexcept;
  /// Until then: whether the fiber that has just run has used up a slice at background priority.
  bool has_preempted_background() const noexcept {
    return stepped_aside_ && was_preempted_ && stepped_aside_->priority == background_priority;
  }
  bool has_pinned_fibers() const noexcept { return pinned_fibers_ != 0; }
  /// A spare that is off duty runs only the fibers that are pinned to it.
  void set_on_duty(bool is_on) noexcept { is_on_duty_.store(is_on, relaxed); }
  fiber_cache& idle_fibers() noexcept { return cache_; }
  /// The caller fences before it looks at the inbox for the last time.
  void set_asleep(bool asleep) noexcept { asleep_.store(asleep, relaxed); }

  // For any thread.

  detail::crew& crew() const noexcept { return crew_; }
  std::size_t index() const noexcept { return index_; }
  poller& events() const noexcept { return poller_; }
  ready_queue& ready() noexcept { return ready_; }
  timer_heap& timers() noexcept { return timers_; }
  dormant_jobs& dormant() noexcept { return dormant_; }
  chore_clock& chores() noexcept { return chores_; }
  detail::placement& placement() noexcept { return placement_; }

  void count_blocked_call() noexcept { blocked_calls_.fetch_add(1, relaxed); }
  void wake_pinned(fiber& woken) noexcept;
  void wake_thread() noexcept { doorbell_.ring(); }
  /// Makes it look at the runtime's state, whether it runs or sleeps.
  void demand_attention() noexcept;
  void fire_timers(clock::time_point now, wakeups& woken) noexcept;
  /// Moves every ready fiber that may move to the shared queue. Returns whether there was any; the caller then calls a
  /// searcher.
  bool give_up_ready_fibers() noexcept;
  /// Makes the running fiber and the worker read the clock at their next chance. The caller holds the fiber_allocator.
  void prompt_look_at_clock() noexcept;

  bool is_observed() const noexcept { return observer_ != nullptr; }
  /// For whoever is about to queue a fiber that last ran here.
  void tell_observer_of_wake(fiber& woken) const noexcept {
    if (observer_) [[unlikely]]
      observer_->woke(woken);
  }

  /// Zero unless its thread is running.
  pid_t thread_id() const noexcept { return thread_id_.load(acquire); }
  /// Null while it is in its loop. The caller holds the fiber_allocator, or the fiber and the thread may be gone at any
  /// moment. The watcher, which ends before the threads do, needs that only to look at the fiber.
  fiber* running() const noexcept {
    fiber* seen = thread_id() != 0 ? running_->load(relaxed) : nullptr;
    return seen == &loop_ ? nullptr : seen;
  }
  /// The same for a caller that holds nothing, and only compares the address.
  const fiber* glimpse_of_running() const noexcept {
    const auto alive = crew_.fibers().hold();
    return running();
  }
  bool is_still_in(const fiber* seen, std::uint64_t turn) const noexcept {
    return glimpse_of_running() == seen && turns() == turn;
  }
  /// Whether it waits for a thread that the kernel has stopped in one of weft's locks. Only while it has a thread.
  bool is_backing_off() const noexcept { return is_backing_off_->load(relaxed); }
  bool is_asleep() const noexcept { return asleep_.load(relaxed); }
  bool is_on_duty() const noexcept { return is_on_duty_.load(relaxed); }
  bool has_movable_ready() const noexcept {
    return ready_.has_surplus() || ready_.has_run_next() || !handed_over_.empty();
  }
  bool has_pinned_ready() const noexcept { return !inbox_.empty() || ready_.pinned_size() != 0; }
  bool has_inbox_items() const noexcept { return !inbox_.empty() || !handed_over_.empty(); }
  bool has_work_to_steal() const noexcept {
    return ready_.has_surplus() || (ready_.has_run_next() && chores_.has_long_turns());
  }
  std::size_t queue_depth() const noexcept { return ready_.rough_size() + inbox_.size() + handed_over_.size(); }
  std::uint64_t turns() const noexcept { return chores_.turns(); }
  std::uint64_t spawned() const noexcept { return spawned_.get(); }
  std::uint64_t finished() const noexcept { return finished_.get(); }
  std::uint64_t rescues() const noexcept { return rescues_.get(); }
  std::uint64_t blocked_calls() const noexcept { return blocked_calls_.load(relaxed); }
  std::uint64_t self_ending_waits() const noexcept { return self_ending_waits_.get(); }

 private:
  fiber& successor(runnable* next) noexcept;
  void switch_to(fiber& from, fiber& to) noexcept;
  void give_way(fiber& self, runnable* next) noexcept;
  void step_aside(fiber& self, bool is_preempted) noexcept;
  void begin_another_turn(fiber& self) noexcept {
    self.budget.store(turn_budget, relaxed);
    chores_.count_turn();
  }
  void begin_job(fiber& self) noexcept;
  void end_job(fiber& self) noexcept;
  void start_elsewhere_if_crowded(fiber& self) noexcept;
  void call_to_inbox() noexcept;
  void offer_surplus() noexcept;
  void queue_pinned(fiber& woken) noexcept;

  detail::crew& crew_;
  const std::size_t index_;
  const bool has_peers_;
  bool loop_picks_every_turn_ = false;
  atomic<bool> is_on_duty_{true};
  observer* const observer_;
  doorbell& doorbell_;
  poller& poller_;
  atomic<pid_t> thread_id_{0};
  const atomic<bool>* is_backing_off_ = nullptr;

  // Written at every switch.
  alignas(cache_line) chore_clock chores_;
  fiber_cache cache_;
  // These three are the thread's thread-locals, whose addresses can't be asked for across a switch.
  atomic<fiber*>* running_ = nullptr;
  int* errno_ = nullptr;
  exception_state* exceptions_ = nullptr;
  runnable* deferred_ = nullptr;
  std::uint64_t last_id_ = 0;
  std::int32_t budget_of_a_turn_ = turn_budget;
  counter spawned_, finished_, self_ending_waits_, rescues_;
  atomic<std::uint64_t> blocked_calls_{0};
  std::int64_t pinned_fibers_ = 0, parked_under_locks_ = 0;
  fiber* last_ended_ = nullptr;
  fiber* stepped_aside_ = nullptr;
  bool was_preempted_ = false;
  std::size_t just_handed_over_ = 0;
  detail::placement placement_;
  job_memory recycled_jobs_;
  fiber loop_;  // the thread's own stack

  // Others write these.
  ready_queue ready_;
  alignas(cache_line) timer_heap timers_;
  alignas(cache_line) dormant_jobs dormant_;
  alignas(cache_line) locked_queue inbox_;  // pinned fibers that were woken elsewhere
  locked_queue handed_over_;                // new ones from a crowded peer, which only a rescue may take away again
  atomic<bool> asleep_{false};              // also while a spare has no thread
};

/// The runtime of a fiber, on a worker or on its own thread. Null for a plain thread.
inline crew* crew_of(const fiber& self) noexcept { return self.host ? &self.host->crew() : as_thread(self).runtime; }

/// Takes the calling fiber out of the count of live ones, unless that has been done.
inline void count_end(fiber& self) noexcept {
  if (self.host) [[likely]]
    return self.host->count_end(self);
  if (self.id_or_mark.exchange(0, relaxed) != 0) as_thread(self).runtime->count_end_outside();
}

}  // namespace weft::detail
