#pragma once

#include "runtime/src/base/clock.hpp"
#include "tests/model/model.hpp"

namespace weft::detail {

class thread_sleep {
 public:
  bool sleep_until(clock::time_point limit) { return bell_.await(limit != never) || (model_time::reach(limit), false); }
  void await_wake() { bell_.await(); }
  void wake() {
    RL_ASSERT(!has_unused_wake());
    bell_.ring();
  }
  bool watched_is_ready() const { return false; }
  bool has_unused_wake() const { return bell_.has_rung(); }

 private:
  wakeup_fd bell_;
};

}  // namespace weft::detail
