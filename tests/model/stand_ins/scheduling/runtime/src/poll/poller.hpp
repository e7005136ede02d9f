// An epoll that holds only the doorbell. A sleep times out only if a scene allows it, because that could make up
// for a wake-up that was lost.
#pragma once

#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/base/doorbell.hpp"

namespace weft::detail {

class crew;

struct call_batch {
  bool submit(class dispatcher&) { return false; }
  void submit_if_ripe(dispatcher&, clock::time_point) {}
  void make_for_stuck_owner(wakeups&) {}
};

class poller {
 public:
  poller(const crew&, doorbell& bell) : bell_(bell) {}

  static inline bool can_time_out = false;

  void open() {}
  bool wait(clock::time_point limit, wakeups&) {
    if (!bell_.await(can_time_out && limit != never)) return model_time::reach(limit), false;
    while (bell_.has_rung()) bell_.await();
    return true;
  }
  void poll(wakeups&) {}
  void poll_for_owner(wakeups&) {}
  void evict_all() {}
  void close() {}
  call_batch calls() { return {}; }

 private:
  doorbell& bell_;
};

}  // namespace weft::detail
