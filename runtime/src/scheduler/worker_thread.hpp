#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/named_thread.hpp"

namespace weft::detail {

/// A thread that sleeps when its work is done, instead of ending. A fiber that ran on it may still point into its
/// thread-locals, as one that waits in the middle of a logging library's statement does. So those stay until the
/// runtime ends. One thread at a time calls the methods.
class worker_thread {
 public:
  /// Runs `body` on the thread, which it starts the first time. Throws std::system_error.
  void start(const std::string& name, const sigset_t& blocked, std::function<void()> body);
  /// From start() until try_finish() has succeeded.
  bool is_working() const noexcept { return is_working_; }
  /// Succeeds once `body` has returned.
  bool try_finish() noexcept;
  /// Waits for `body`, and ends the thread if there is one.
  void join() noexcept;

  pthread_t handle() noexcept { return thread_.handle(); }

 private:
  void serve() noexcept;
  void give_order() noexcept;

  named_thread thread_;
  std::function<void()> body_;
  bool is_working_ = false;
  // Acquire and release: these two hand `body_` to the thread, and what it has done back.
  atomic<std::uint32_t> orders_{0};
  atomic<bool> has_returned_{false};
  atomic<std::uint32_t> last_order_{0};  // the one that says to end
};

}  // namespace weft::detail
