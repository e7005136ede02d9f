// An epoll that holds only the wake-up eventfd. A sleep times out only if a scene allows it, because that could make up
// for a wake-up that was lost.
#pragma once

#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/wakeup_fd.hpp"

namespace weft::detail {

class shared_state;

struct call_batch {
  struct no_ring {
    long open() { return 0; }
    void close() {}
  };
  static inline no_ring none;

  no_ring& ring() { return none; }
  bool submit(class dispatcher&) { return false; }
  void submit_if_ripe(dispatcher&, clock::time_point) {}
  void enable() {}
  void make_for_stuck_owner(wakeups&) {}
};

class poller {
 public:
  poller(const shared_state&, wakeup_fd& bell) : bell_(bell) {}

  static inline bool can_time_out = false;

  void open() {}
  bool wait(clock::time_point limit, wakeups&) {
    if (!bell_.await(can_time_out && limit != never)) return model_time::reach(limit), false;
    while (bell_.has_rung()) bell_.await();
    return true;
  }
  void poll(wakeups&) {}
  void poll_for_owner(wakeups&) {}
  long wake_at_end_of(pid_t) { return 0; }
  void evict_all() {}
  void close() {}
  call_batch calls() { return {}; }

 private:
  wakeup_fd& bell_;
};

}  // namespace weft::detail
