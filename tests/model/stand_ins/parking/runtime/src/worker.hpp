// Each fiber has a thread of Relacy's to itself, which sleeps while it is parked.
#pragma once

#include "runtime/src/poller.hpp"
#include "runtime/src/scheduler.hpp"

namespace weft::detail {

class worker {
 public:
  static constexpr std::uint64_t outside_wait = 1;

  void suspend(fiber& self) { sleep_of(self).await_wake(); }
  void yield(fiber&) {}
  bool may_run(const fiber&) const { return true; }
  void run_next(fiber& woken) { pool_.wake_from_outside(woken); }
  void enqueue(fiber& woken) { pool_.wake_from_outside(woken); }
  void offer_work() {}
  bool is_observed() const { return false; }
  void announce_wake(fiber&) const {}
  void count_self_ending_waits(std::uint64_t) {}
  scheduler& pool() { return pool_; }
  timer_heap& timers() { return timers_; }
  poller& events() { return poller_; }

 private:
  scheduler pool_;
  timer_heap timers_;
  poller poller_{pool_};
};

}  // namespace weft::detail
