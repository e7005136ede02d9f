#include "runtime/src/dispatch/dispatcher.hpp"

#include <unistd.h>

#include <cerrno>
#include <weft/detail/misuse.hpp>

#include "runtime/src/base/backoff.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/fiber/forked_child.hpp"

namespace weft::detail {

dispatcher::dispatcher(detail::crew& peers, std::size_t index, doorbell& bell, poller& events, observer* turn_observer)
    : crew_(peers),
      index_(index),
      has_peers_(peers.has_thieves()),
      observer_(turn_observer),
      doorbell_(bell),
      poller_(events),
      cache_(peers.fibers(), peers.settings().stack_size, peers.settings().warm_stacks),
      ready_(has_peers_) {}

[[gnu::always_inline]] inline void dispatcher::switch_to(fiber& from, fiber& to) noexcept {
  const int saved_errno = *errno_;
  // One field at a time, as they were written: a wider load would have to wait for those stores.
  void* const caught = exceptions_->caught;
  const unsigned uncaught = exceptions_->uncaught;
  to.host = this;
  to.budget.store(budget_of_a_turn_, relaxed);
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
    if (resumed.machine.is_saved() && resumed.trim.is_fresh()) [[likely]] {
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

[[gnu::always_inline]] inline void dispatcher::give_way(fiber& self, runnable* next) noexcept {
  if (next == &self) [[unlikely]]
    return begin_another_turn(self);
  switch_to(self, successor(next));
}

[[gnu::noinline]] void dispatcher::suspend(fiber& self) noexcept {
  give_way(self, chores_.are_due() ? nullptr : pop());
}

[[gnu::noinline]] void dispatcher::yield(fiber& self) noexcept {
  // This counts as no turn, or the watcher would not see that the worker is stuck.
  if (self.thread_locks) [[unlikely]]
    return;
  if (chores_.are_due()) [[unlikely]]
    return step_aside(self, false);
  runnable* const front = self.pins == 0 ? ready_.swap_with_front(self) : nullptr;
  if (!front) {
    if (ready_.empty()) return begin_another_turn(self);
    ready_.push_yielded(self, self.pins != 0, turns());
  }
  // Fibers that came here to exchange messages may have gone on to compute, and nothing else would spread them out.
  if (chores_.has_long_turns()) offer_work();
  if (ready_.has_moved_fibers()) [[unlikely]]
    offer_surplus();
  give_way(self, front ? front : pop());
}

[[gnu::noinline]] void dispatcher::preempt_if_slice_is_over(fiber& self) noexcept {
  const auto slice = self.priority == background_priority ? chore_clock::background_slice : chore_clock::time_slice;
  if (self.thread_locks || clock::now() - chores_.last_measured() < slice) return;
  chores_.make_due();
  step_aside(self, true);
}

// The chores queue it, behind the fibers that they find ready. Those have waited through its turn already.
[[gnu::noinline]] void dispatcher::step_aside(fiber& self, bool is_preempted) noexcept {
  stepped_aside_ = &self;
  was_preempted_ = is_preempted;
  if (loop_picks_every_turn_) end_slice();
  switch_to(self, loop_);
}

void dispatcher::end_slice() noexcept {
  fiber* const last = std::exchange(stepped_aside_, nullptr);
  if (!last) return ready_.end_slice();
  // A worker that has just handed a fiber over is not called for it, or it would steal it straight back.
  const bool others_wait = ready_.rough_size() > just_handed_over_;
  const bool worth_sharing = others_wait && (was_preempted_ || chores_.has_long_turns());
  if (was_preempted_) {
    ready_.push_preempted(*last, last->pins != 0, turns());
  } else {
    ready_.push_yielded(*last, last->pins != 0, turns());
    ready_.end_slice();
  }
  if (worth_sharing) offer_work();
}

void dispatcher::offer_surplus() noexcept {
  if (has_peers_ && has_work_to_steal()) offer_work();
}

void dispatcher::spawn(job& work) noexcept {
  spawned_.add();
  ready_.push_spawned(work, turns());
  offer_work();
}

[[gnu::noinline]] void dispatcher::spawn_and_switch(fiber& self, job& work) noexcept {
  // A fiber under a thread lock switches only to wait.
  if (loop_picks_every_turn_ || self.thread_locks) [[unlikely]] {
    spawn(work);
    return yield(self);
  }
  spawned_.add();
  if (work.priority != self.priority) [[unlikely]] {
    enqueue(self);
    ready_.set_running_priority(work.priority);
    offer_work();
  } else if (self.pins) [[unlikely]] {
    ready_.push_pinned(self);
  } else if (ready_.push_parent(self) || chores_.has_long_turns()) {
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
    return queue_pinned(woken);
  if (running_->load(relaxed) == &loop_) {
    // A timer or a socket woke it, not a fiber whose data it wants, so it waits its turn.
    const bool others_are_ready = !ready_.empty();
    ready_.push(woken);
    if (others_are_ready) offer_work();
  } else if (ready_.push_next(woken) || chores_.has_long_turns()) {
    offer_work();
  }
}

// It may overtake a lone fiber that the loop meant to run next, and so has not offered.
[[gnu::noinline]] void dispatcher::queue_pinned(fiber& woken) noexcept {
  ready_.push_pinned(woken);
  if (running_->load(relaxed) == &loop_) offer_surplus();
}

void dispatcher::queue_woken(dormant_job& woken) noexcept {
  const bool must_wait = !ready_.empty() || running_->load(relaxed) != &loop_;
  ready_.push(woken);
  if (must_wait) offer_work();
}

void dispatcher::fiber_main(context::transfer from) {
  end_backtraces_here();
  fiber& self = current_fiber();
  self.machine.arrive(from);
  for (;;) {
    self.priority = self.work->priority;
    self.turns_in_tree = 0;
    self.was_preempted_after_batch = false;
    self.refused_sleeps = 0;
    if (self.host->placement_.wants_a_look()) [[unlikely]]
      self.host->start_elsewhere_if_crowded(self);
    self.host->begin_job(self);
    self.work->run();
    // It forked, and this is the child, where it is the only thread.
    if (!self.host) [[unlikely]]
      end_forked_child();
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
  if (last_id_ % crew::ids_per_block == 0) [[unlikely]]
    last_id_ = crew::reserve_ids();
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
  // The trimmer may have taken it for parked in a wait that it left without a switch.
  if (!self.trim.is_fresh()) [[unlikely]]
    crew_.fibers().refresh(self);
  count_end(self);
  release_children();

  runnable* next = chores_.are_due() ? nullptr : pop();
  if (next && !next->started && cache_.suits(self, static_cast<job&>(*next))) {
    self.work = static_cast<job*>(next);
    return begin_another_turn(self);
  }
  fiber& to = successor(next);
  cache_.put(self);
  last_ended_ = &self;
  switch_to(self, to);
}

void dispatcher::adopt_thread() noexcept {
  running_ = &current_fiber_slot();
  is_backing_off_ = &backing_off_flag();
  errno_ = __errno_location();
  exceptions_ = &exception_state::of_this_thread();
  loop_.host = this;
  loop_.machine.adopt_thread();
  running_->store(&loop_, relaxed);
  // Release: pairs with the acquire in thread_id(), so that running() finds `running_` set.
  thread_id_.store(id_of_this_thread(), release);
}

void dispatcher::leave_thread() noexcept {
  running_->store(nullptr, relaxed);
  // Whoever has seen the thread may still be reading its thread-locals.
  const auto no_readers = crew_.fibers().hold();
  thread_id_.store(0, relaxed);
}

fiber* dispatcher::make_resumable(runnable& next) noexcept {
  if (next.started) {
    auto& resumed = static_cast<fiber&>(next);
    for (backoff delay; !resumed.machine.is_saved();) delay.pause();
    if (!resumed.trim.is_fresh()) crew_.fibers().refresh(resumed);
    return &resumed;
  }
  auto& work = static_cast<job&>(next);
  fiber* fresh = cache_.take(work);
  if (fresh) {
    fresh->work = &work;
    fresh->host = this;
    fresh->priority = work.priority;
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
  for (runnable_list pinned = inbox_.take(SIZE_MAX); !pinned.empty();) queue_pinned(static_cast<fiber&>(*pinned.pop()));
  runnable_list sent = handed_over_.take(SIZE_MAX);
  just_handed_over_ = sent.size();
  while (!sent.empty()) ready_.push(*sent.pop());
  if (crew_.shared().empty() || !is_on_duty()) return;
  const bool had_others = !ready_.empty();
  const std::size_t count = ready_.take_from(crew_.shared(), crew_.size());
  if (count != 0) rescues_.add(crew_.claim_rescues());
  // A worker that looked while they were in neither queue may have gone to sleep.
  if (count > 1 || had_others) offer_work();
}

bool dispatcher::give_up_ready_fibers() noexcept {
  const bool had_any = ready_.move_all_to(crew_.shared());
  runnable_list sent = handed_over_.take(SIZE_MAX);
  const bool was_sent_any = !sent.empty();
  while (runnable* item = sent.pop()) crew_.shared().push(*item);
  return had_any || was_sent_any;
}

void dispatcher::prompt_look_at_clock() noexcept {
  chores_.make_due();
  if (fiber* current = running()) current->budget.store(0, relaxed);
}

void dispatcher::fire_timers(clock::time_point now, wakeups& woken) noexcept {
  timers_.expire(now, [&](timer& due) {
    due.is_of_job() ? static_cast<dormant_job&>(due).wake(woken) : static_cast<fiber&>(due).poke(woken);
  });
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
