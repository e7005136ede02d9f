#pragma once

#include "tests/model/model.hpp"
// The source under test.
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

/// The least that a primitive can be.
struct gate {
  ~gate() { waiters.retire(lock); }

  wait_outcome pass(rl::var<int>& gift, clock::time_point until) {
    std::unique_lock guard(lock);
    if (is_open) return {};
    wait_link link{.payload = &gift};
    return waiter(current_fiber(), {"gate"}, interruptible, until).wait_in(waiters, link, guard);
  }

  /// Gives every waiter the gift. Returns whether there was one.
  bool open() {
    wakeups woken;
    const std::lock_guard guard(lock);
    is_open = true;
    bool gave = false;
    while (const wait_link* link = waiters.claim_first(woken)) {
      (*static_cast<rl::var<int>*>(link->payload))(RL_INFO) = 1;
      gave = true;
    }
    return gave;
  }

  spin_lock lock;
  wait_list waiters;
  bool is_open = false;
};

}  // namespace weft::detail
