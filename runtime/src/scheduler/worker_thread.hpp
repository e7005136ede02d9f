#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/futex.hpp"
#include "runtime/src/base/named_thread.hpp"
#include "runtime/src/fiber/thread_registry.hpp"

namespace weft::detail {

/// A thread that sleeps when its work is done, instead of ending. A fiber that ran on it may still point into its
/// thread-locals, as one that waits in the middle of a logging library's statement does. So those stay until the
/// runtime ends. One thread at a time calls the methods.
class worker_thread {
 public:
  /// Runs `body` on the thread, which it starts the first time. Throws std::system_error.
  void start(const std::string& name, const sigset_t& blocked, std::function<void()> body) {
    body_ = std::move(body);
    has_returned_.store(false, relaxed);
    thread_.joinable() ? give_order() : thread_.start(name, blocked, [this] { serve(); });
    is_working_ = true;
  }

  /// From start() until try_finish() has succeeded.
  bool is_working() const noexcept { return is_working_; }
  /// Succeeds once `body` has returned.
  bool try_finish() noexcept {
    if (has_returned_.load(acquire)) is_working_ = false;
    return !is_working_;
  }

  /// Waits for `body`, and ends the thread if there is one.
  void join() noexcept {
    if (!thread_.joinable()) return;
    last_order_.store(orders_.load(relaxed) + 1, relaxed);
    give_order();
    thread_.join();
    is_working_ = false;
  }

  pthread_t handle() noexcept { return thread_.handle(); }

 private:
  void serve() noexcept {
    std::uint32_t taken = 0;
    do {
      body_();
      has_returned_.store(true, release);
      thread_registry::fall_asleep();
      while (orders_.load(acquire) == taken) futex_wait(orders_, taken, never);
      thread_registry::wake_up();
    } while (++taken != last_order_.load(relaxed));
  }

  void give_order() noexcept {
    orders_.fetch_add(1, release);
    futex_wake_all(&orders_);
  }

  named_thread thread_;
  std::function<void()> body_;
  bool is_working_ = false;
  // Acquire and release: these two hand `body_` to the thread, and what it has done back.
  atomic<std::uint32_t> orders_{0};
  atomic<bool> has_returned_{false};
  atomic<std::uint32_t> last_order_{0};  // the one that says to end
};

}  // namespace weft::detail
