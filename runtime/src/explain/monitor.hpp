#pragma once

#include <cstdint>
#include <thread>
#include <weft/detail/atomic.hpp>

#include "runtime/src/explain/stalls.hpp"

namespace weft::detail {

class diagnostics;

/// A thread that answers a runtime's dump signal and watches for stalls, so that both work while every worker is stuck.
/// It sleeps without a time limit while they all do.
class monitor {
 public:
  explicit monitor(diagnostics& owner);

  /// Throws std::system_error.
  void start();
  void stop() noexcept;
  /// Tells it to stop, and waits for that until `limit` at most. The object must never be destroyed.
  void abandon(clock::time_point limit) noexcept;
  /// A child has no monitors, so its signals get the program's own handlers back.
  static void reset_after_fork() noexcept;
  void note_awake_worker() noexcept;

 private:
  void run() noexcept;
  clock::time_point watch_for_stalls() noexcept;

  diagnostics& owner_;
  const shared_state& shared_;
  const int signal_;
  std::uint32_t signals_answered_ = 0;
  stall_watch stalls_;
  atomic<bool> sleeps_without_limit_{false};
  atomic<bool> is_stopping_{false};
  atomic<bool> has_stopped_{false};
  std::thread thread_;
};

}  // namespace weft::detail
