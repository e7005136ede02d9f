#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>

namespace weft::detail {

/// A thread that has a name, and a signal mask of its own from its first instruction. It must be joined, and
/// must not move before that.
class named_thread {
 public:
  static sigset_t mask_of_caller() noexcept;
  static sigset_t every_signal() noexcept;

  /// Throws std::system_error.
  void start(const std::string& name, const sigset_t& blocked, std::function<void()> body);
  void join() noexcept;

  bool joinable() const noexcept { return handle_.has_value(); }
  pthread_t handle() const noexcept { return handle_.value_or(pthread_t{}); }

 private:
  static void* run(void* self) noexcept;

  std::optional<pthread_t> handle_;
  sigset_t blocked_{};
  std::function<void()> body_;
};

}  // namespace weft::detail
