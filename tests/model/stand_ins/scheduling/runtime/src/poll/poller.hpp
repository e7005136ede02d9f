// An epoll that holds only the doorbell. A sleep never times out, so no rescue makes up for a wake-up that was lost.
#pragma once

#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/doorbell.hpp"

namespace weft::detail {

class crew;

class poller {
 public:
  poller(const crew&, doorbell& bell) : bell_(bell) {}

  bool wait(clock::time_point /*limit*/, wakeups&) {
    do bell_.await();
    while (bell_.has_rung());
    return true;
  }
  void poll(wakeups&) {}
  void close() {}

 private:
  doorbell& bell_;
};

}  // namespace weft::detail
