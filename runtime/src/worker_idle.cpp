// What a worker does when it has nothing to run. idle_workers.hpp explains why no wake-up is lost.
#include <utility>

#include "runtime/src/explain/census.hpp"
#include "runtime/src/scheduler.hpp"
#include "runtime/src/worker.hpp"

namespace weft::detail {
namespace {

// A waker that is about to park gets this long to do so, and to run the fiber that it woke itself.
constexpr clock::duration run_next_grace = std::chrono::microseconds(3);

// About what a wake-up takes, so a fiber waits no longer for a thief that holds back than for one that sleeps.
constexpr clock::duration longest_theft_delay = std::chrono::microseconds(20);

// Address space can come free without weft knowing.
constexpr clock::duration starved_retry_period = std::chrono::milliseconds(10);

// Each look at a peer takes cache lines that it is writing.
void pause_between_looks() noexcept {
  for (int spin = 0; spin < 8; ++spin) relax_cpu();
}

}  // namespace

void worker::idle() noexcept {
  const clock::time_point now = clock::now();
  // Measuring puts the chores off, so a trickle of small batches from outside would otherwise do that for ever.
  if (now >= std::min(next_poll_, timers_.earliest())) {
    do_chores(now);
  } else {
    pace_.measure(now);
    admit_from_outside();
  }
  if (!ready_.empty()) return;
  busy_.stop(now);
  // Only a worker that is awake can make work to steal, so with none, searching would just burn the CPU.
  if (searching_ || (pool_.idle().others_awake() && (searching_ = pool_.idle().start_search()))) search(now);
  if (ready_.empty()) sleep();
  const clock::time_point later = clock::now();
  busy_.start(later);
  pace_.restart(later);
}

void worker::search(clock::time_point now) noexcept {
  const clock::duration search_time = pool_.settings().search_time;
  const clock::time_point until = saturating_add(now, search_time);
  const clock::time_point steal_from = now + theft_delay_.next(now, std::min(search_time, longest_theft_delay));
  for (;; now = clock::now()) {
    next_poll_ = now;
    do_chores(now);
    if (!ready_.empty()) return;
    if (now >= steal_from && steal()) return theft_delay_.stole(now);
    if (now >= until || !pool_.idle().others_awake() || pool_.wants_attention()) return;
    pause_between_looks();
  }
}

bool worker::steal() noexcept {
  const std::size_t workers = pool_.size();
  for (const bool imminent : {false, true}) {
    for (std::size_t tried = 0; tried < workers; ++tried) {
      worker& victim = pool_[(next_peer_ + tried) % workers];
      if (&victim == this) continue;
      const std::size_t taken = imminent ? steal_if_left_waiting(victim) : ready_.steal_queued(victim.ready_);
      if (taken == 0) continue;
      steals_.add(taken);
      return true;
    }
  }
  return false;
}

std::size_t worker::steal_if_left_waiting(worker& victim) noexcept {
  if (!victim.ready_.has_imminent()) return 0;
  const std::uint64_t turns = victim.pace_.turns();
  for (const auto until = clock::now() + run_next_grace; clock::now() < until;) {
    pause_between_looks();
    if (victim.pace_.turns() != turns) return 0;
  }
  return ready_.steal_imminent(victim.ready_);
}

bool worker::has_work_to_steal() const noexcept {
  return ready_.has_queued() || (ready_.has_imminent() && pace_.has_long_turns());
}

// Whoever queued work while this worker searched left it to this worker to see to.
void worker::end_search() noexcept {
  searching_ = false;
  if (!pool_.idle().stop_search()) return;
  full_fence();
  if (pool_.idle().any_asleep() && pool_.has_work_to_steal()) offer_work();
}

void worker::sleep() noexcept {
  idle_workers& idle = pool_.idle();
  cache_.shed_for_sleep();
  asleep_.store(true, relaxed);
  idle_workers::role role = idle.fall_asleep(index_, std::exchange(searching_, false));
  pool_.report_if_drained();
  if (pool_.has_work_to_steal()) {
    const std::size_t called = idle.call_searcher();
    if (called == index_) {
      role = idle_workers::role::searcher;
    } else if (called != idle_workers::nobody) {
      pool_[called].rouse();
    }
  }

  wakeups woken;
  wait_for_work(role, woken);

  asleep_.store(false, relaxed);
  pool_.observers().worker_woke();
  const auto [called, new_watcher] = idle.wake_up(index_);
  searching_ = called;
  if (new_watcher != idle_workers::nobody) pool_[new_watcher].rouse();
  retry_starved();
  if (!searching_ && ready_.has_queued()) offer_work();  // it has rescued them
}

void worker::wait_for_work(idle_workers::role role, wakeups& woken) noexcept {
  using enum idle_workers::role;
  while (role != searcher && woken.empty() && ready_.empty() && !has_mail() && !pool_.wants_attention()) {
    clock::time_point limit = std::min(timers_.earliest(), cache_.next_sweep());
    if (role == watcher) limit = std::min(limit, next_watch_);
    if (!pool_.starved().empty()) limit = std::min(limit, clock::now() + starved_retry_period);

    sleeps_.add();
    census::fall_asleep();
    const bool roused = poller_.wait(limit, woken);
    census::wake_up();
    if (roused) wakeups_.add();
    const clock::time_point now = clock::now();
    next_poll_ = now + poll_period;
    fire_timers(now, woken);
    if (roused) role = pool_.idle().role_of(index_);
    if (role == watcher && now >= next_watch_) {
      next_watch_ = now + watch_period;
      if (!check_all_peers(now, woken)) {
        pool_.idle().end_watch_if_all_asleep(index_);
        role = pool_.idle().role_of(index_);
      }
    }
    if (woken.empty()) cache_.sweep_if_due(now);
    if (!pool_.starved().empty()) return;
  }
}

}  // namespace weft::detail
