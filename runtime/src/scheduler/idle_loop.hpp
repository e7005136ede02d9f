#pragma once

#include <cstddef>
#include <weft/clock.hpp>
#include <weft/stats.hpp>

#include "runtime/src/base/counters.hpp"
#include "runtime/src/scheduler/chores.hpp"
#include "runtime/src/scheduler/duty.hpp"
#include "runtime/src/scheduler/steal_backoff.hpp"

namespace weft::detail {

/// What a worker does when it has nothing to run: it searches its peers' queues for a moment, and then sleeps in its
/// epoll. idle_workers.hpp explains why no wake-up is lost.
class idle_loop {
 public:
  idle_loop(dispatcher& own, shared_state& shared, chores& own_chores, const duty& own_duty) noexcept
      : own_(own), shared_(shared), chores_(own_chores), duty_(own_duty) {}

  /// Around the time in which the thread works, apart from run().
  void begin_busy() noexcept { busy_.start(clock::now()); }
  void end_busy() noexcept { busy_.stop(clock::now()); }
  /// Returns when there may be something to run, or the runtime wants attention.
  void run() noexcept;
  /// For a worker that is about to run a fiber.
  void end_search() noexcept;

  /// For any thread: adds the figures that are kept here.
  void add_stats(worker_stats& into) const noexcept;

 private:
  void search(clock::time_point now) noexcept;
  bool steal() noexcept;
  bool steal_from(dispatcher& victim, bool from_run_next) noexcept;
  std::size_t steal_if_left_waiting(dispatcher& victim) noexcept;
  void sleep() noexcept;
  void wait_for_work(wakeups& woken) noexcept;
  bool wants_attention() const noexcept { return shared_.wants_attention() || !duty_.is_on(); }

  dispatcher& own_;
  shared_state& shared_;
  chores& chores_;
  const duty& duty_;
  bool searching_ = false;
  std::size_t searches_ = 0;
  steal_backoff steal_backoff_;
  stopwatch busy_;
  counter steals_, sleeps_, wakeups_;
};

}  // namespace weft::detail
