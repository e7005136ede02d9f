// A sleep here never times out. So the watch for stuck workers can't make up for a wake-up that was lost.
#pragma once

#include <weft/detail/wait_list.hpp>

#include "tests/model/model.hpp"

namespace weft::detail {

class poller {
 public:
  explicit poller(const scheduler&) {}

  bool wait(clock::time_point /*limit*/, wakeups&) {
    do bell_.await();
    while (bell_.has_rung());
    return true;
  }
  void rouse() { bell_.ring(); }
  void poll(wakeups&) {}
  void poll_for_owner(wakeups&) {}

 private:
  doorbell bell_;
};

}  // namespace weft::detail
