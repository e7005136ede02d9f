// How the line of waiters at a mutex or a shared_mutex moves. The lock of the wait lists guards all of it.
//
// - An unlock only wakes a waiter to try again, so a running fiber may overtake it.
// - A woken waiter that gets the lock wakes two when it unlocks. So a line of n drains in about log2(n) rounds of the
//   run queue, and no more than two are woken for each that is served.
// - If one that has waited for a millisecond is woken and loses, the lock is *reserved* for all who wait at that
//   moment. Newcomers queue behind them and aren't woken, until each of those has had the lock or given up.
//
// Handing the lock to one waiter at a time would be simpler, but it leaves the lock idle until that waiter runs, which
// beside busy fibers is a whole round of the run queue for each.
#pragma once

#include <chrono>
#include <utility>
#include <weft/clock.hpp>
#include <weft/detail/lock_line.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

/// `oldest` is delivered last and alone, so it may run next on this worker.
struct lock_wakeups {
  wakeups oldest, others;
};

/// The payload of one who waits for a lock.
class lock_request {
 public:
  lock_request(lock_line& line, bool is_exclusive) noexcept : line_(line), is_exclusive_(is_exclusive) {}

  static void wake_exclusive(lock_line& line, wait_list& waiters, lock_wakeups& woken) noexcept {
    const bool wakes_two = std::exchange(line.wakes_two, false);
    if (wake_first(waiters, woken.oldest) && wakes_two) wake_first(waiters, woken.others);
  }
  static void wake_shared(wait_list& waiters, lock_wakeups& woken) noexcept {
    while (wake_first(waiters, woken.others)) continue;
  }

  /// Waits in `waiters` until `take(was_woken)` gets the lock, or `limit` comes. When `take` fails, it has made sure
  /// that an unlock will look at the list.
  template <class Take>
  bool pursue(fiber& self, wait_reason reason, wait_list& waiters, spin_lock& lock, clock::time_point limit,
              Take take) noexcept {
    constexpr auto patience = std::chrono::milliseconds(1);
    const clock::time_point since = clock::now();
    std::unique_lock guard(lock);
    if (take(false)) return true;
    ++line_.waiting;
    reservations_before_ = line_.reservations;

    bool is_taken = false;
    for (bool has_lost = false; !is_taken && !has_passed(limit); has_lost = true) {
      if (has_lost && !line_.is_reserved() && clock::now() - since >= patience)
        ++line_.reservations, line_.owed = line_.waiting;
      wait_link link{.payload = this};
      waiter wait(self, reason, uninterruptible, limit);
      // A loser goes to the front. So those whom the lock is reserved for are always ahead of the others.
      wait.join(waiters, link, has_lost);
      const bool was_woken = wait.wait_joined(link, guard).claimed;
      guard.lock();
      if (!was_woken) break;
      is_taken = take(true);
    }

    --line_.waiting;
    ended_reservation_ = is_owed() && --line_.owed == 0;
    if (is_taken && is_exclusive_) line_.wakes_two = !waiters.empty();
    return is_taken;
  }

  /// Whether it was the last that the lock was reserved for.
  bool ended_reservation() const noexcept { return ended_reservation_; }

 private:
  bool is_owed() const noexcept { return line_.is_reserved() && reservations_before_ != line_.reservations; }

  static bool wake_first(wait_list& waiters, wakeups& woken) noexcept {
    return waiters.claim_first_if(woken, [](const void* payload) {
      const auto& request = *static_cast<const lock_request*>(payload);
      return !request.line_.is_reserved() || request.is_owed();
    }) != nullptr;
  }

  lock_line& line_;
  const bool is_exclusive_;
  bool ended_reservation_ = false;
  std::uint32_t reservations_before_ = 0;
};

}  // namespace weft::detail
