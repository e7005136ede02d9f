// No scheduler: each fiber has a thread of Relacy's to itself, which sleeps while the fiber is parked.
#pragma once

#include "runtime/src/fiber/plain_thread.hpp"
#include "runtime/src/poll/poller.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

class crew {
 public:
  const resolved_settings& settings() const { return settings_; }
  void wake_from_outside(runnable& woken) { sleep_of(static_cast<fiber&>(woken)).wake(); }

 private:
  resolved_settings settings_{};
};

class dispatcher {
 public:
  static constexpr std::uint64_t outside_wait = 1;

  void suspend(fiber& self) { sleep_of(self).await_wake(); }
  void yield(fiber&) {}
  void look_at_slice(fiber&) {}
  void release_children() {}
  bool may_run(const fiber&) const { return true; }
  void run_next(fiber& woken) { sleep_of(woken).wake(); }
  void enqueue(fiber& woken) { sleep_of(woken).wake(); }
  void queue_woken(runnable&) {}
  void offer_work() {}
  std::uint64_t turns() const { return 0; }
  bool is_observed() const { return false; }
  void tell_observer_of_wake(fiber&) const {}
  void count_pinned(int) {}
  void count_parked_under_lock(int) {}
  void count_self_ending_waits(std::uint64_t) {}
  detail::crew& crew() { return crew_; }
  timer_heap& timers() { return timers_; }
  poller& events() { return poller_; }

 private:
  detail::crew crew_;
  timer_heap timers_;
  poller poller_{crew_};
};

}  // namespace weft::detail
