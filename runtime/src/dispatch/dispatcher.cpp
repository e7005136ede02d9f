#include "runtime/src/dispatch/dispatcher.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <weft/detail/misuse.hpp>

#include "runtime/src/fiber/overflow.hpp"

namespace weft::detail {
namespace {

constexpr std::uint64_t ids_per_block = 4096;
atomic<std::uint64_t> last_id_block{0};

}  // namespace

dispatcher::dispatcher(detail::crew& peers, std::size_t index, doorbell& bell, poller& events, observer* turn_observer)
    : crew_(peers),
      index_(index),
      has_peers_(peers.size() > 1),
      observer_(turn_observer),
      doorbell_(bell),
      poller_(events),
      cache_(peers.fibers(), peers.settings().stack_size, peers.settings().warm_stacks),
      ready_(has_peers_) {}

[[gnu::always_inline]] inline void dispatcher::switch_to(fiber& from, fiber& to) noexcept {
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

  // `this` may be another thread's dispatcher now.
  const dispatcher& host = *from.host;
  *host.errno_ = saved_errno;
  host.exceptions_->caught = caught;
  host.exceptions_->uncaught = uncaught;
}

// Who can be switched to at once. Two workers that each waited on a fiber's stack for the other's fiber to be saved
// would wait for ever, so that wait, too, is left to the loop.
[[gnu::always_inline]] inline fiber& dispatcher::successor(runnable* next) noexcept {
  if (!next) return loop_;
  if (next->started) {
    auto& resumed = static_cast<fiber&>(*next);
    if (resumed.machine.is_saved()) [[likely]] {
      chores_.count_turn();
      return resumed;
    }
  } else if (fiber* warm = cache_.take_quickly(static_cast<job&>(*next))) {
    warm->work = static_cast<job*>(next);
    chores_.count_turn();
    return *warm;
  }
  deferred_ = next;
  return loop_;
}

[[gnu::always_inline]] inline void dispatcher::give_way(fiber& self) noexcept {
  runnable* next = chores_.are_due() ? nullptr : ready_.pop();
  if (next == &self) [[unlikely]] {
    self.budget = turn_budget;
    return chores_.count_turn();
  }
  switch_to(self, successor(next));
}

[[gnu::noinline]] void dispatcher::suspend(fiber& self) noexcept { give_way(self); }

[[gnu::noinline]] void dispatcher::yield(fiber& self) noexcept {
  if ((ready_.empty() && !chores_.are_due()) || self.thread_locks) {
    self.budget = turn_budget;
    return chores_.count_turn();
  }
  // Fibers that came here to exchange messages may have gone on to compute, and nothing else would spread them out.
  const bool worth_sharing = chores_.has_long_turns() && !ready_.empty();
  enqueue(self);
  if (worth_sharing) offer_work();
  give_way(self);
}

bool dispatcher::turn_is_overdue() noexcept {
  if (clock::now() - chores_.last_measured() < chore_clock::poll_period) return false;
  chores_.make_due();
  return true;
}

void dispatcher::spawn(job& work) {
  spawned_.add();
  try {
    ready_.push_spawned(work);
  } catch (...) {
    spawned_.take_back();
    throw;
  }
  offer_work();
}

[[gnu::noinline]] void dispatcher::spawn_and_switch(fiber& self, job& work) {
  // A fiber under a thread lock may not switch.
  if (loop_picks_every_turn_ || self.thread_locks) [[unlikely]] {
    spawn(work);
    return yield(self);
  }
  spawned_.add();
  paused_parents::place place{self};
  if (self.pins) [[unlikely]] {
    ready_.push_pinned(self);
  } else if (ready_.push_parent(place) || chores_.has_long_turns()) {
    offer_work();
  }
  if (!chores_.are_due()) [[likely]]
    return switch_to(self, successor(&work));
  if (ready_.push_next(work)) offer_work();
  suspend(self);
}

// Waking a worker costs microseconds. So a pair that only hands messages back and forth stays here, while stages that
// compute between messages, and so have long turns, spread out.
void dispatcher::run_next(fiber& woken) noexcept {
  if (woken.pins) [[unlikely]]
    return ready_.push_pinned(woken);
  if (running_->load(relaxed) == &loop_) {
    // A timer or a socket woke it, not a fiber whose data it wants, so it waits its turn.
    const bool others_are_ready = !ready_.empty();
    ready_.push(woken);
    if (others_are_ready) offer_work();
  } else if (ready_.push_next(woken) || chores_.has_long_turns()) {
    offer_work();
  }
}

void dispatcher::fiber_main(context::transfer from) {
  end_backtraces_here();
  fiber& self = current_fiber();
  self.machine.arrive(from);
  for (;;) {
    if (self.host->placement_.wants_a_look()) [[unlikely]]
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

[[gnu::noinline]] void dispatcher::start_elsewhere_if_crowded(fiber& self) noexcept {
  dispatcher* const peer = placement_.find_less_crowded_peer(*this);
  if (!peer) return;
  peer->handed_over_.push(self);
  peer->call_to_inbox();
  suspend(self);
}

inline void dispatcher::begin_job(fiber& self) noexcept {
  if (last_id_ % ids_per_block == 0) [[unlikely]]
    last_id_ = last_id_block.fetch_add(ids_per_block, relaxed);
  self.origin.store(self.work->origin, relaxed);
  self.id_or_mark.store(++last_id_, relaxed);
  // The flag may be the last job's. crew::cancel_all() sets its own flag and then every fiber's, so either its store
  // comes after the one here, or its own flag is seen.
  if (self.cancelled.load(relaxed) != std::errc{} || crew_.cancels_all()) [[unlikely]] {
    self.cancelled.exchange({}, seq_cst);  // NOLINT(bugprone-unused-return-value): it is only a store.
    if (crew_.cancels_all()) self.cancelled.store(std::errc::operation_canceled, relaxed);
  }
  *errno_ = 0;
  *exceptions_ = {};
  float_mode().restore();
}

inline void dispatcher::end_job(fiber& self) noexcept {
  if (self.extras) self.drop_extras();
  self.disarm();
  count_end(self);

  runnable* next = chores_.are_due() ? nullptr : ready_.pop();
  if (next && !next->started && cache_.suits(self, static_cast<job&>(*next))) {
    self.work = static_cast<job*>(next);
    self.budget = turn_budget;
    return chores_.count_turn();
  }
  fiber& to = successor(next);
  cache_.put(self);
  last_ended_ = &self;
  switch_to(self, to);
}

void dispatcher::adopt_thread() noexcept {
  running_ = &current_fiber_slot();
  errno_ = __errno_location();
  exceptions_ = &exception_state::of_this_thread();
  loop_.host = this;
  loop_.machine.adopt_thread();
  running_->store(&loop_, relaxed);
  // Release: pairs with the acquire in thread_id(), so that running() finds `running_` set.
  thread_id_.store(gettid(), release);
}

void dispatcher::leave_thread() noexcept {
  running_->store(nullptr, relaxed);
  thread_id_.store(0, relaxed);
}

fiber* dispatcher::make_resumable(runnable& next) noexcept {
  if (next.started) {
    auto& resumed = static_cast<fiber&>(next);
    for (backoff delay; !resumed.machine.is_saved();) delay.pause();
    return &resumed;
  }
  auto& work = static_cast<job&>(next);
  fiber* fresh = cache_.take(work);
  if (fresh) {
    fresh->work = &work;
    fresh->host = this;
  }
  return fresh;
}

void dispatcher::give_turn(fiber& next) noexcept {
  if (observer_) return give_one_turn_only(next);
  chores_.count_turn();
  switch_to(loop_, next);
}

void dispatcher::give_single_turn(fiber& next, std::int32_t budget) noexcept {
  loop_picks_every_turn_ = true;
  budget_of_a_turn_ = budget;
  give_one_turn_only(next);
}

// With chores due, the fiber comes back to the loop. So a switch between two fibers never has to ask who is looking.
void dispatcher::give_one_turn_only(fiber& next) noexcept {
  const std::uint64_t id_before = last_id_;
  last_ended_ = nullptr;
  chores_.count_turn();
  if (observer_) observer_->turn_begins(index_, next);
  chores_.make_due();
  switch_to(loop_, next);
  if (observer_) observer_->turn_ends(index_, last_id_ != id_before ? last_id_ : 0, last_ended_);
}

void dispatcher::admit_from_outside() noexcept {
  for (runnable_list pinned = inbox_.take(SIZE_MAX); !pinned.empty();) ready_.push_pinned(*pinned.pop());
  ready_.push_all(take_handed_over());
  if (crew_.shared().empty()) return;
  const runnable_list arrivals = crew_.shared().take(index_);
  const bool some_must_wait = arrivals.size() > 1 || !ready_.empty();
  ready_.push_all(arrivals);
  // A worker that looked while they were in neither queue may have gone to sleep.
  if (some_must_wait) offer_work();
}

void dispatcher::fire_timers(clock::time_point now, wakeups& woken) noexcept {
  timers_.expire(now, [&](timer& due) { static_cast<fiber&>(due).poke(woken); });
}

void dispatcher::wake_pinned(fiber& woken) noexcept {
  inbox_.push(woken);
  call_to_inbox();
}

void dispatcher::call_to_inbox() noexcept {
  // Pairs with the fence in idle_workers::fall_asleep(): the worker sees its inbox, or this sees it asleep.
  full_fence();
  chores_.make_due();
  if (is_asleep()) wake_thread();
}

void dispatcher::demand_attention() noexcept {
  chores_.make_due();
  wake_thread();
}

}  // namespace weft::detail
