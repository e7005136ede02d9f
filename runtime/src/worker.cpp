#include "runtime/src/worker.hpp"

#include <cstdlib>
#include <utility>
#include <weft/detail/misuse.hpp>

#include "runtime/src/clock.hpp"
#include "runtime/src/explain/census.hpp"
#include "runtime/src/scheduler.hpp"
#include "runtime/src/simulation.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t ids_per_block = 4096;
atomic<std::uint64_t> last_id_block{0};

}  // namespace

worker::worker(scheduler& pool, std::size_t index, simulation* simulated)
    : pool_(pool),
      index_(index),
      has_peers_(pool.size() > 1),
      observer_(pool.observers().sees_turns() ? &pool.observers() : nullptr),
      simulation_(simulated),
      cache_(pool.fibers(), pool.settings().stack_size, pool.settings().warm_stacks),
      next_peer_(index),
      ready_(has_peers_),
      poller_(pool) {}

[[gnu::always_inline]] inline void worker::switch_to(fiber& from, fiber& to) noexcept {
  // The only check that a stack without a guard of its own gets.
  if (__builtin_frame_address(0) < from.machine.memory.bottom) [[unlikely]]
    abort_for_overflow(from);
  const int saved_errno = *errno_;
  // One field at a time, as they were written: a wider load would have to wait for those stores.
  void* const caught = exceptions_->caught;
  const unsigned uncaught = exceptions_->uncaught;
  to.host = this;
  to.budget = budget_of_a_turn_;
  running_->store(&to, relaxed);

  from.machine.switch_to(to.machine);

  // `this` may be another thread's worker now.
  const worker& host = *from.host;
  *host.errno_ = saved_errno;
  host.exceptions_->caught = caught;
  host.exceptions_->uncaught = uncaught;
}

// Who can be switched to at once. Two workers that each waited on a fiber's stack for the other's fiber to be saved
// would wait for ever, so that wait, too, is left to the worker's own stack.
[[gnu::always_inline]] inline fiber& worker::successor(runnable* next) noexcept {
  if (!next) return own_;
  if (next->started) {
    auto& resumed = static_cast<fiber&>(*next);
    if (resumed.machine.is_saved()) [[likely]] {
      pace_.count_turn();
      return resumed;
    }
  } else if (fiber* warm = cache_.take_quickly(static_cast<job&>(*next))) {
    warm->work = static_cast<job*>(next);
    pace_.count_turn();
    return *warm;
  }
  held_ = next;
  return own_;
}

[[gnu::always_inline]] inline void worker::give_way(fiber& self) noexcept {
  runnable* next = pace_.chores_due() ? nullptr : ready_.pop();
  if (next == &self) [[unlikely]] {
    self.budget = turn_budget;
    return pace_.count_turn();
  }
  switch_to(self, successor(next));
}

[[gnu::noinline]] void worker::suspend(fiber& self) noexcept { give_way(self); }

[[gnu::noinline]] void worker::yield(fiber& self) noexcept {
  if ((ready_.empty() && !pace_.chores_due()) || self.thread_locks) {
    self.budget = turn_budget;
    return pace_.count_turn();
  }
  // Fibers that came here to exchange messages may have gone on to compute, and nothing else would spread them out.
  const bool worth_sharing = pace_.has_long_turns() && !ready_.empty();
  enqueue(self);
  if (worth_sharing) offer_work();
  give_way(self);
}

bool worker::turn_is_overdue() noexcept {
  if (clock::now() - pace_.last_measured() < poll_period) return false;
  pace_.nudge();
  return true;
}

void worker::fiber_main(context::transfer from) {
  end_backtraces_here();
  fiber& self = current_fiber();
  self.machine.arrive(from);
  for (;;) {
    if (self.host->handovers_left_) [[unlikely]]
      self.host->start_elsewhere_if_crowded(self);
    self.host->begin_job(self);
    self.work->run();
    // It forked, and this is the child, where it is the only thread.
    if (!self.host) [[unlikely]]
      std::exit(0);  // NOLINT(concurrency-mt-unsafe)
    self.work->finish();
    self.destroy_locals();
    if (self.pins) [[unlikely]]
      misuse("a fiber ended while a pin that it made was still alive");
    // It may have left a lock for another fiber to release, or a signal handler by longjmp.
    self.thread_locks = self.unhooked = 0;
    self.host->end_job(self);
  }
}

inline void worker::begin_job(fiber& self) noexcept {
  if (last_id_ % ids_per_block == 0) [[unlikely]]
    last_id_ = last_id_block.fetch_add(ids_per_block, relaxed);
  self.origin.store(self.work->origin, relaxed);
  self.id_or_mark.store(++last_id_, relaxed);
  // The flag may be the last job's. A runtime that is ending sets `stopping` and then every flag, so either its store
  // comes after the one here, or `stopping` is seen.
  if (self.cancelled.load(relaxed) != std::errc{} || pool_.stopping()) [[unlikely]] {
    self.cancelled.exchange({}, seq_cst);  // NOLINT(bugprone-unused-return-value): it is only a store.
    if (pool_.stopping()) self.cancelled.store(std::errc::operation_canceled, relaxed);
  }
  *errno_ = 0;
  *exceptions_ = {};
  float_mode().restore();
}

inline void worker::end_job(fiber& self) noexcept {
  if (self.extras) self.drop_extras();
  self.disarm();
  count_end(self);

  runnable* next = pace_.chores_due() ? nullptr : ready_.pop();
  if (next && !next->started && cache_.suits(self, static_cast<job&>(*next))) {
    self.work = static_cast<job*>(next);
    self.budget = turn_budget;
    return pace_.count_turn();
  }
  fiber& to = successor(next);
  cache_.put(self);
  last_ended_ = &self;
  switch_to(self, to);
}

void worker::run() noexcept {
  running_ = &current_fiber_slot();
  errno_ = __errno_location();
  exceptions_ = &exception_state::of_this_thread();
  own_.host = this;
  own_.machine.adopt_thread();
  running_->store(&own_, relaxed);
  signal_stack_.install();
  census::enlist_this_thread();
  thread_id_.store(gettid(), release);
  if (simulation_) use_virtual_time(&simulation_->now);
  if (!simulation_) busy_.start(clock::now());

  while (runnable* next = simulation_ ? next_simulated() : next_to_run()) {
    fiber* resumable = make_resumable(*next);
    if (!resumable) continue;
    pace_.count_turn();
    observer_ || simulation_ ? give_observed_turn(*resumable) : switch_to(own_, *resumable);
  }

  signal_stack_.remove();
  running_->store(nullptr, relaxed);
  thread_id_.store(0, relaxed);
  use_virtual_time(nullptr);
  if (simulation_) simulation_->end();
}

// With chores due, the fiber comes back to this stack, so a switch between two fibers never has to ask who is looking.
void worker::give_observed_turn(fiber& next) noexcept {
  const std::uint64_t id_before = last_id_;
  last_ended_ = nullptr;
  if (observer_) observer_->turn_begins(index_, next);
  if (simulation_) {
    budget_of_a_turn_ = simulation_->pick_budget();
    next.luck = simulation_->pick_luck();
  }
  pace_.nudge();
  switch_to(own_, next);
  if (observer_) observer_->turn_ends(index_, last_id_ != id_before ? last_id_ : 0, last_ended_);
}

// Null when the runtime has ended.
runnable* worker::next_to_run() noexcept {
  if (held_) return std::exchange(held_, nullptr);
  for (;;) {
    if (pace_.chores_due()) do_chores(clock::now());
    if (pool_.halting()) return pool_.freeze_if_exiting(), nullptr;
    if (pool_.gate().is_closed()) [[unlikely]] {
      pool_.gate().wait_until_open(at_gate_);
      continue;
    }
    if (runnable* next = ready_.pop()) {
      if (searching_) end_search();
      return next;
    }
    idle();
  }
}

fiber* worker::make_resumable(runnable& next) noexcept {
  if (next.started) {
    auto& resumed = static_cast<fiber&>(next);
    for (backoff delay; !resumed.machine.is_saved();) delay.pause();
    return &resumed;
  }
  auto& work = static_cast<job&>(next);
  fiber* fresh = cache_.take(work);
  if (fresh) {
    fresh->work = &work;
  } else {
    pool_.wait_for_stack(work);
  }
  return fresh;
}

void worker::do_chores(clock::time_point now) noexcept {
  const std::uint64_t turns = pace_.measure(now);
  admit_from_outside();
  wakeups woken;
  if (now >= next_poll_) {
    next_poll_ = now + poll_period;
    poller_.poll(woken);
    ready_.admit_oldest();
    retry_starved();
    cache_.shed_surplus();
    cache_.sweep_if_due(now);
    if (has_peers_ && !pool_.idle().any_asleep()) check_next_peer(now, woken);
  }
  fire_timers(now, woken);
  // Spawns get half the turns, less those that sockets and timers have just asked for, which have deadlines to keep.
  ready_.admit_newest(1 + turns / 2 - std::min<std::uint64_t>(turns / 2, woken.size()));
}

void worker::admit_from_outside() noexcept {
  for (runnable_list pinned = inbox_.take(SIZE_MAX); !pinned.empty();) ready_.push_pinned(*pinned.pop());
  ready_.push_all(handed_.take(SIZE_MAX));
  if (pool_.shared().empty()) return;
  const runnable_list arrivals = pool_.shared().take(index_);
  const bool some_must_wait = arrivals.size() > 1 || !ready_.empty();
  ready_.push_all(arrivals);
  // A worker that looked while they were in neither queue may have gone to sleep.
  if (some_must_wait && !searching_) offer_work();
}

void worker::retry_starved() noexcept {
  locked_queue& starved = pool_.starved();
  if (starved.empty()) return;
  while (auto* work = static_cast<job*>(starved.take(1).pop())) {
    fiber* fresh = cache_.take(*work);
    if (!fresh) {
      starved.push(*work);
      // What this worker keeps warm is of the wrong size, but its address space may help.
      return cache_.shed_all();
    }
    fresh->work = work;
    fresh->host = this;
    ready_.push(*fresh);
  }
}

void worker::fire_timers(clock::time_point now, wakeups& woken) noexcept {
  timers_.expire(now, [&](timer& due) { static_cast<fiber&>(due).poke(woken); });
}

void worker::spawn(job& work) {
  spawned_.add();
  try {
    ready_.push_spawned(work);
  } catch (...) {
    spawned_.take_back();
    throw;
  }
  offer_work();
}

[[gnu::noinline]] void worker::spawn_and_switch(fiber& self, job& work) {
  // A simulation draws the order, and a fiber under a thread lock may not switch.
  if (simulation_ || self.thread_locks) [[unlikely]]
    return spawn(work), yield(self);
  spawned_.add();
  paused_parents::place place{self};
  if (self.pins) [[unlikely]] {
    ready_.push_pinned(self);
  } else if (ready_.push_parent(place) || pace_.has_long_turns()) {
    offer_work();
  }
  if (!pace_.chores_due()) [[likely]]
    return switch_to(self, successor(&work));
  if (ready_.push_next(work)) offer_work();
  suspend(self);
}

// Rousing a worker costs microseconds. So a pair that only hands messages back and forth stays here, while stages that
// compute between messages, and so have long turns, spread out.
void worker::run_next(fiber& woken) noexcept {
  if (woken.pins) [[unlikely]]
    return ready_.push_pinned(woken);
  if (running_->load(relaxed) == &own_) {
    // A timer or a socket woke it, not a fiber whose data it wants, so it waits its turn.
    const bool has_company = !ready_.empty();
    ready_.push(woken);
    if (has_company) offer_work();
  } else if (ready_.push_next(woken) || pace_.has_long_turns()) {
    offer_work();
  }
}

[[gnu::noinline]] void worker::call_searcher() noexcept { pool_.call_searcher(); }

void worker::wake_pinned(fiber& woken) noexcept {
  inbox_.push(woken);
  call_to_inbox();
}

void worker::call_to_inbox() noexcept {
  // Pairs with the fence in fall_asleep(): the worker sees its inbox, or this sees it asleep.
  full_fence();
  pace_.nudge();
  if (asleep_.load(relaxed)) rouse();
}

void worker::demand_attention() noexcept {
  pace_.nudge();
  rouse();
}

worker_stats worker::stats() const noexcept {
  return {.switches = pace_.turns(),
          .spawned = spawned(),
          .finished = finished(),
          .steals = steals_.get(),
          .rescues = rescues_.get(),
          .sleeps = sleeps_.get(),
          .wakeups = wakeups_.get(),
          .blocked_calls = blocked_calls_.get(),
          .busy_time = busy_.total(),
          .queue_depth = ready_.rough_size() + inbox_.size() + handed_.size(),
          .timers = timers_.size()};
}

}  // namespace weft::detail
