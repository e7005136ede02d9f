#pragma once

#include <chrono>
#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

/// The payload of one who waits for a lock. It is usually just woken to try again, so that a running fiber
/// may overtake it. Handing over leaves the lock idle until its new holder gets a turn, and is kept for those who keep
/// losing.
struct lock_request {
  explicit lock_request(fiber& requester) noexcept : self(requester) {}

  /// Null if nobody waits.
  static lock_request* claim_first(wait_list& waiters, wakeups& woken) noexcept {
    const wait_link* link = waiters.claim_first(woken);
    return link ? static_cast<lock_request*>(link->payload) : nullptr;
  }

  /// Waits in `waiters` until it is granted the lock, `take(was_woken)` gets it, or `limit` comes. When it fails,
  /// `take` has made sure that the holder's unlock will look at the list.
  template <class Take>
  bool pursue(wait_reason reason, wait_list& waiters, spin_lock& lock, clock::time_point limit, Take take) noexcept {
    constexpr auto patience = std::chrono::milliseconds(1);
    const clock::time_point since = clock::now();
    for (bool lost_before = false; !granted; lost_before = true) {
      std::unique_lock guard(lock);
      if (take(lost_before)) return true;
      if (has_passed(limit)) return false;
      demands_handoff = lost_before && clock::now() - since >= patience;
      wait_link link{.payload = this};
      waiter wait(self, reason, uninterruptible, limit);
      wait.join(waiters, link, lost_before);
      if (!wait.wait_joined(link, guard).claimed) return false;
    }
    return true;
  }

  fiber& self;
  bool demands_handoff = false;
  bool granted = false;
};

}  // namespace weft::detail
