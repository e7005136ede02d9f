#pragma once

#include <mutex>
#include <new>
#include <vector>
#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/dispatch/shared_state.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

/// The wait for the last fiber of a runtime that is ending.
class drain {
 public:
  explicit drain(shared_state& shared) noexcept : shared_(shared) {}
  ~drain() { waiters_.retire(lock_); }

  /// For a caller that has cancelled all fibers. Returns whether they ended before `limit`. Dumps show `shown_as`.
  // The worker on which the last fiber ends fences before it sleeps, as does this. So one of them sees no fiber left.
  bool wait_until(clock::time_point limit, const void* shown_as) noexcept {
    std::unique_lock guard(lock_);
    full_fence();
    if (shared_.live_fibers() == 0) return true;
    wait_link link;
    waiter wait(current_fiber(), {"the end of a runtime", shown_as}, uninterruptible, limit);
    return wait.wait_in(waiters_, link, guard).claimed;
  }

  /// For a worker that has fenced and is about to sleep.
  void report_if_done() noexcept {
    if (!shared_.cancels_all() || shared_.live_fibers() != 0) return;
    wakeups woken;
    const std::lock_guard guard(lock_);
    waiters_.claim_all(woken);
  }

  /// Logs the fibers that are left.
  void name_holdouts() const noexcept {
    constexpr std::size_t most_named = 20;
    (message() << "a runtime is ending, and still waits for " << shared_.live_fibers() << " cancelled fiber(s):").log();
    // The log's handler is the user's code, and so is called outside the locks.
    std::vector<message> lines;
    std::size_t named = 0;
    try {
      lines.reserve(most_named);
    } catch (const std::bad_alloc&) {
      return;
    }
    shared_.fibers().for_each([&](const fiber& each) {
      if (each.id() == 0 || named++ >= most_named) return;
      const char* action = each.waiting_for.load(relaxed);
      const std::lock_guard guard(each.extras_lock);
      lines.emplace_back() << "  " << each << (action ? ", waiting in " : ", running") << (action ? action : "");
    });
    for (const message& line : lines) line.log();
    if (named > most_named) (message() << "  and " << named - most_named << " more").log();
  }

 private:
  shared_state& shared_;
  spin_lock lock_;
  wait_list waiters_;
};

}  // namespace weft::detail
