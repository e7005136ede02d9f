#include "runtime/src/scheduler/idle_loop.hpp"

#include <utility>

#include "runtime/src/fiber/thread_registry.hpp"
#include "runtime/src/poll/poller.hpp"

namespace weft::detail {
namespace {

// A waker that is about to park gets this long to do so, and to run the fiber that it woke itself.
constexpr clock::duration run_next_grace = std::chrono::microseconds(3);

// About what a wake-up takes, so a fiber waits no longer for a thief that backs off than for one that sleeps.
constexpr clock::duration longest_steal_backoff = std::chrono::microseconds(20);

// Each look at a peer takes cache lines that it is writing.
void pause_between_looks() noexcept {
  for (int spin = 0; spin < 8; ++spin) relax_cpu();
}

}  // namespace

void idle_loop::run() noexcept {
  const clock::time_point now = clock::now();
  // Measuring puts the chores off, so a trickle of small batches from outside would otherwise do that for ever.
  if (chores_.are_pressing(now)) {
    chores_.run(now);
  } else {
    own_.chores().measure(now);
    own_.admit_from_outside();
  }
  if (!own_.ready().empty()) return;
  busy_.stop(now);
  // Only a worker that is awake can make work to steal, so with none, searching would just burn the CPU.
  idle_workers& idle = shared_.crew.idle();
  if (!searching_) searching_ = idle.others_awake() && idle.start_search();
  if (searching_) search(now);
  if (own_.ready().empty()) sleep();
  const clock::time_point later = clock::now();
  busy_.start(later);
  own_.chores().restart(later);
}

void idle_loop::search(clock::time_point now) noexcept {
  const clock::duration search_time = shared_.crew.settings().search_time;
  const clock::time_point until = saturating_add(now, search_time);
  const clock::time_point steal_from = now + steal_backoff_.next(now, std::min(search_time, longest_steal_backoff));
  for (;; now = clock::now()) {
    chores_.poll_next_at(now);
    chores_.run(now);
    if (!own_.ready().empty()) return;
    if (now >= steal_from && steal()) return steal_backoff_.stole(now);
    if (now >= until || !shared_.crew.idle().others_awake() || wants_attention()) return;
    pause_between_looks();
  }
}

// It tries those that have offered work, and one more in turn, whose fibers may be waiting although its turns are
// short.
bool idle_loop::steal() noexcept {
  crew& peers = shared_.crew;
  const std::size_t size = peers.active().size();
  if (size == 1) return false;
  const std::size_t first = (own_.index() + 1 + searches_++ % (size - 1)) % size;
  for (const bool from_run_next : {false, true}) {
    auto steals_from = [&](std::size_t index) {
      return index != own_.index() && steal_from(peers[index], from_run_next);
    };
    if (steals_from(first) || peers.offers().any_of(first + 1, size, steals_from) ||
        peers.offers().any_of(0, first, steals_from))
      return true;
  }
  return false;
}

bool idle_loop::steal_from(dispatcher& victim, bool from_run_next) noexcept {
  const std::size_t taken = from_run_next ? steal_if_left_waiting(victim) : own_.ready().steal_queued(victim.ready());
  if (taken != 0) {
    steals_.add(taken);
  } else if (!from_run_next) {
    shared_.crew.withdraw_offer(victim);
  }
  return taken != 0;
}

std::size_t idle_loop::steal_if_left_waiting(dispatcher& victim) noexcept {
  if (!victim.ready().has_run_next()) return 0;
  const std::uint64_t turns = victim.turns();
  for (const auto until = clock::now() + run_next_grace; clock::now() < until;) {
    pause_between_looks();
    if (victim.turns() != turns) return 0;
  }
  return own_.ready().steal_run_next(victim.ready());
}

// Whoever queued work while this worker searched woke nobody, and left that to this worker.
void idle_loop::end_search() noexcept {
  if (!std::exchange(searching_, false)) return;
  idle_workers& idle = shared_.crew.idle();
  if (own_.has_work_to_steal()) shared_.crew.offers().post(own_.index());
  if (!idle.stop_search()) return;
  full_fence();
  if (idle.any_asleep() && shared_.crew.has_offered_work()) shared_.crew.call_searcher();
}

void idle_loop::sleep() noexcept {
  crew& peers = shared_.crew;
  own_.idle_fibers().shed_for_sleep();
  if (peers.offers().has(own_.index())) peers.offers().withdraw(own_.index());
  own_.set_asleep(true);
  peers.idle().fall_asleep(own_.index(), std::exchange(searching_, false));
  shared_.drain.report_if_done();
  const std::size_t called = peers.has_offered_work() ? peers.idle().call_searcher(own_.index()) : idle_workers::nobody;
  if (called != idle_workers::nobody && called != own_.index()) peers[called].wake_thread();

  wakeups woken;
  if (called != own_.index()) wait_for_work(woken);

  own_.set_asleep(false);
  shared_.note_awake_worker();
  searching_ = peers.idle().wake_up(own_.index());
  shared_.without_stack.retry(own_);
  if (!searching_ && own_.ready().has_surplus()) own_.offer_work();  // they have just got their stacks
}

void idle_loop::wait_for_work(wakeups& woken) noexcept {
  while (woken.empty() && !own_.has_inbox_items() && !wants_attention()) {
    clock::time_point limit = std::min(own_.timers().earliest(), own_.idle_fibers().next_sweep());
    if (!shared_.without_stack.empty()) limit = std::min(limit, clock::now() + stack_waiters::retry_period);

    sleeps_.add();
    thread_registry::fall_asleep();
    const bool was_rung = own_.events().wait(limit, woken);
    thread_registry::wake_up();
    if (was_rung) wakeups_.add();
    const clock::time_point now = clock::now();
    chores_.poll_next_at(now + chore_clock::poll_period);
    own_.fire_timers(now, woken);
    if (was_rung && shared_.crew.idle().was_called(own_.index())) return;
    if (woken.empty()) own_.idle_fibers().sweep_if_due(now);
    if (!shared_.without_stack.empty()) return;
  }
}

void idle_loop::add_stats(worker_stats& into) const noexcept {
  into.steals += steals_.get();
  into.sleeps += sleeps_.get();
  into.wakeups += wakeups_.get();
  into.busy_time += busy_.total();
}

}  // namespace weft::detail
