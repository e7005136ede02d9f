#pragma once

#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/dispatch/crew.hpp"

namespace weft::detail {

/// The wait for the last fiber of a runtime that is ending.
class drain {
 public:
  explicit drain(crew& workers) noexcept : crew_(workers) {}
  ~drain() { waiters_.retire(lock_); }

  /// For a caller that has cancelled all fibers. Returns whether they ended before `limit`. Dumps show `shown_as`.
  bool wait_until(clock::time_point limit, const void* shown_as) noexcept;
  /// For a worker that has fenced and is about to sleep.
  void report_if_done() noexcept;
  /// Logs the fibers that are left.
  void name_holdouts() const noexcept;

 private:
  crew& crew_;
  spin_lock lock_;
  wait_list waiters_;
};

}  // namespace weft::detail
