#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>

#include "runtime/src/base/futex.hpp"

namespace weft::detail {

/// Which fibers a worker runs, besides those that are pinned to it. A fixed worker is always active. For a spare the
/// watcher decides, and then demands its attention. Only the spare itself retires, and only while it is inactive.
class activity {
 public:
  enum kind : std::uint32_t { ended, retired, inactive, high_only, active };

  kind get() const noexcept { return static_cast<kind>(kind_.load(seq_cst)); }
  /// How many priorities it serves, from the highest.
  std::size_t priorities() const noexcept {
    const kind now = get();
    return now == active ? priority_count : now == high_only ? 1 : 0;
  }

  /// The watcher and the spare race with these two. Each returns whether it was first.
  bool change(kind next) noexcept {
    std::uint32_t seen = get();
    return seen != retired && kind_.compare_exchange_strong(seen, next, seq_cst);
  }
  bool retire() noexcept {
    std::uint32_t expected = inactive;
    return kind_.compare_exchange_strong(expected, retired, seq_cst);
  }

  /// The thread of a retired spare sleeps in the first until the second is called. It returns false after `ended`.
  bool wait_for_call() const noexcept {
    while (get() == retired) futex_wait(kind_, retired, never);
    return get() != ended;
  }
  void reset(kind next) noexcept {
    if (kind_.exchange(next, seq_cst) == retired) futex_wake_all(&kind_);
  }

 private:
  atomic<std::uint32_t> kind_{retired};
};

}  // namespace weft::detail
