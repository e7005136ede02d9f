// One thread of a runtime. worker.cpp gives fibers their turns, worker_idle.cpp searches and sleeps,
// worker_rescue.cpp looks after peers that are stuck, worker_placement.cpp spreads fibers that can't be stolen, and
// worker_simulated.cpp picks the turns of a simulation.
//
// A fiber that parks switches straight to the next. It goes by way of the thread's own stack only for chores, for a
// cold stack, or when no next is ready to resume: whatever is slow or deep happens there, not on a user's small stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/stats.hpp>

#include "runtime/src/counters.hpp"
#include "runtime/src/exception_state.hpp"
#include "runtime/src/explain/diagnostics.hpp"
#include "runtime/src/fiber.hpp"
#include "runtime/src/fiber_cache.hpp"
#include "runtime/src/idle_workers.hpp"
#include "runtime/src/job_memory.hpp"
#include "runtime/src/overflow.hpp"
#include "runtime/src/pace.hpp"
#include "runtime/src/pause_gate.hpp"
#include "runtime/src/poller.hpp"
#include "runtime/src/ready_queue.hpp"
#include "runtime/src/theft_delay.hpp"
#include "runtime/src/timer_heap.hpp"

namespace weft::detail {

class scheduler;
class simulation;

class worker {
 public:
  worker(scheduler& pool, std::size_t index, simulation* simulated);

  /// The body of the thread.
  void run() noexcept;
  /// The base of every fiber's stack.
  [[noreturn]] static void fiber_main(context::transfer from);

  // For code that runs on this worker. After a call that switches, the caller may be on another.

  /// Switches away from a fiber whose wake-up someone now owes.
  void suspend(fiber& self) noexcept;
  void yield(fiber& self) noexcept;
  /// Whether the fiber has kept the worker from its chores for long enough that it should yield. Reads the clock.
  bool turn_is_overdue() noexcept;

  /// Throws std::bad_alloc.
  void spawn(job& work);
  void spawn_and_switch(fiber& self, job& work);
  void count_end(fiber& self) noexcept {
    if (self.identity() == 0) return;
    self.id_or_mark.store(0, relaxed);
    finished_.add();
  }
  bool may_run(const fiber& woken) const noexcept {
    return woken.host == this || (woken.pins == 0 && &woken.host->pool_ == &pool_);
  }
  void run_next(fiber& woken) noexcept;
  void enqueue(fiber& woken) noexcept {
    if (woken.pins) [[unlikely]]
      return ready_.push_pinned(woken);
    ready_.push(woken);
  }
  /// Calls another worker to what has been queued, unless one is searching already.
  void offer_work() noexcept {
    if (has_peers_) call_searcher();
  }

  /// While it lives, a fiber waits in a hooked call, and can run nowhere else.
  class tie {
   public:
    explicit tie(worker& to) noexcept;
    tie(const tie&) = delete;
    tie& operator=(const tie&) = delete;
    ~tie() { to_.tied_.take_back(); }

   private:
    worker& to_;
  };

  void count_blocked_call() noexcept { blocked_calls_.add(); }
  /// Waits that no other fiber has to end. One may begin here and end elsewhere: only the pool's sum is right.
  /// Each counts as one, or as `outside_wait` if it is for the kernel or a blocking call.
  void count_self_ending_waits(std::uint64_t change) noexcept { self_ending_waits_.add(change); }
  static constexpr std::uint64_t outside_wait = 1ULL << 32;
  void announce_name(const fiber& self) noexcept {
    if (observer_) observer_->renamed(index_, self);
  }
  timer_heap& timers() noexcept { return timers_; }
  job_memory& spare_jobs() noexcept { return spare_jobs_; }
  poller& events() noexcept { return poller_; }

  // For any thread.

  scheduler& pool() const noexcept { return pool_; }
  std::size_t index() const noexcept { return index_; }
  /// Zero unless its thread is running.
  pid_t thread_id() const noexcept { return thread_id_.load(acquire); }
  /// Null while it is on its own stack. It may be gone at any moment, unless the caller holds the fiber_pool.
  const fiber* running() const noexcept {
    const fiber* seen = thread_id() != 0 ? running_->load(relaxed) : nullptr;
    return seen == &own_ ? nullptr : seen;
  }
  bool is_still_in(const fiber* seen, std::uint64_t turn) const noexcept {
    return running() == seen && turns() == turn;
  }
  bool is_asleep() const noexcept { return asleep_.load(relaxed); }
  bool has_mail() const noexcept { return !inbox_.empty() || !handed_.empty(); }
  const pause_gate::visitor& at_gate() const noexcept { return at_gate_; }
  bool is_observed() const noexcept { return observer_ != nullptr; }
  /// For whoever is about to queue a fiber that last ran here.
  void announce_wake(fiber& woken) const noexcept {
    if (observer_) [[unlikely]]
      observer_->woke(woken);
  }
  void wake_pinned(fiber& woken) noexcept;
  /// Makes it look at the scheduler's state, whether it runs or sleeps.
  void demand_attention() noexcept;
  void rouse() noexcept { poller_.rouse(); }
  bool has_work_to_steal() const noexcept;
  std::uint64_t spawned() const noexcept { return spawned_.get(); }
  std::uint64_t finished() const noexcept { return finished_.get(); }
  std::uint64_t turns() const noexcept { return pace_.turns(); }
  std::uint64_t self_ending_waits() const noexcept { return self_ending_waits_.get(); }
  worker_stats stats() const noexcept;

 private:
  // An empty poll costs about a microsecond, so a busy worker spends half a percent on them.
  static constexpr clock::duration poll_period = std::chrono::microseconds(250);
  static constexpr clock::duration watch_period = std::chrono::milliseconds(1);

  // worker.cpp
  runnable* next_to_run() noexcept;
  fiber* make_resumable(runnable& next) noexcept;
  fiber& successor(runnable* next) noexcept;
  void switch_to(fiber& from, fiber& to) noexcept;
  void give_way(fiber& self) noexcept;
  void call_searcher() noexcept;
  void give_observed_turn(fiber& next) noexcept;
  void begin_job(fiber& self) noexcept;
  void end_job(fiber& self) noexcept;
  void do_chores(clock::time_point now) noexcept;
  void admit_from_outside() noexcept;
  void call_to_inbox() noexcept;
  void retry_starved() noexcept;
  void fire_timers(clock::time_point now, wakeups& woken) noexcept;

  // worker_idle.cpp
  void idle() noexcept;
  void search(clock::time_point now) noexcept;
  bool steal() noexcept;
  std::size_t steal_if_left_waiting(worker& victim) noexcept;
  void end_search() noexcept;
  void sleep() noexcept;
  void wait_for_work(idle_workers::role role, wakeups& woken) noexcept;

  // worker_placement.cpp
  void start_elsewhere_if_crowded(fiber& self) noexcept;

  // worker_simulated.cpp
  runnable* next_simulated() noexcept;
  bool let_time_pass() noexcept;
  bool await_outside(clock::time_point due) noexcept;

  // worker_rescue.cpp
  bool is_stuck(clock::time_point now) noexcept;
  void check_on(worker& peer, clock::time_point now, wakeups& woken) noexcept;
  void check_next_peer(clock::time_point now, wakeups& woken) noexcept;
  bool check_all_peers(clock::time_point now, wakeups& woken) noexcept;

  scheduler& pool_;
  const std::size_t index_;
  const bool has_peers_;
  diagnostics* const observer_;   // null unless something has to see each turn
  simulation* const simulation_;  // null but in one
  atomic<pid_t> thread_id_{0};

  // Written at every switch.
  alignas(cache_line) pace pace_;
  fiber_cache cache_;
  atomic<fiber*>* running_ =
      nullptr;  // this thread's thread-locals, whose addresses can't be asked for across a switch
  int* errno_ = nullptr;
  exception_state* exceptions_ = nullptr;
  runnable* held_ = nullptr;  // popped, but only the worker's own stack can get it going
  std::uint64_t last_id_ = 0;
  std::int32_t budget_of_a_turn_ = turn_budget;
  counter spawned_, finished_, self_ending_waits_;
  std::size_t handovers_left_ = 0;
  fiber* last_ended_ = nullptr;
  counter steals_, rescues_, sleeps_, wakeups_, blocked_calls_, tied_;
  stopwatch busy_;
  pause_gate::visitor at_gate_;

  job_memory spare_jobs_;

  fiber own_;  // the thread's own stack
  bool searching_ = false;
  theft_delay theft_delay_;
  std::size_t next_peer_;
  clock::time_point next_poll_, next_watch_;
  std::uint64_t turns_of_all_ = 0;  // at the last watch
  signal_stack signal_stack_;

  // Others write these.
  ready_queue ready_;
  alignas(cache_line) timer_heap timers_;
  alignas(cache_line) locked_queue inbox_;  // pinned fibers that were woken elsewhere
  locked_queue handed_;                     // new ones from a crowded peer, which only a rescuer may take away again
  poller poller_;
  atomic<bool> asleep_{false};
  alignas(cache_line) atomic<std::uint64_t> seen_turns_{0};
  atomic<clock::time_point> seen_at_{};
};

}  // namespace weft::detail
