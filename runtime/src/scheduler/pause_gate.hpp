#pragma once

#include <cstdint>
#include <mutex>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/futex.hpp"

namespace weft::detail {

/// Holds a runtime's workers between two turns. To the scheduler that is no more than a thread being descheduled, so
/// it can lose no wake-up.
class pause_gate {
 public:
  /// Which closing a worker has last been held by.
  using visitor = atomic<std::uint32_t>;

  bool is_closed() const noexcept { return changes_.load(seq_cst) % 2 == 1; }

  /// Waits for any other thread that has closed it to open it. The caller then demands each worker's attention.
  void close() {
    one_closer_.lock();
    changes_.fetch_add(1, seq_cst);
  }
  /// Acquire: pairs with wait_until_open(), so what the worker's fibers wrote is visible.
  bool holds(const visitor& worker) const noexcept { return worker.load(acquire) == changes_.load(relaxed); }
  void open() noexcept {
    changes_.fetch_add(1, seq_cst);
    futex_wake_all(&changes_);
    one_closer_.unlock();
  }

  void wait_until_open(visitor& self) const noexcept {
    for (std::uint32_t seen; (seen = changes_.load(seq_cst)) % 2 == 1; futex_wait(changes_, seen, never))
      self.store(seen, release);
  }

 private:
  atomic<std::uint32_t> changes_{0};
  std::mutex one_closer_;
};

}  // namespace weft::detail
