#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <system_error>
#include <utility>

#include "runtime/src/base/sanitizers.hpp"

namespace weft::detail {

/// Makes a system call, and returns its result or minus the error. It leaves `errno`, which belongs to the user's
/// fiber, as it was, and it passes by libc's named wrappers, which may be interposed with ones that park.
template <class... Args>
[[gnu::noinline]] long system_call(long number, Args... args) noexcept {
  // Not inlined, so that this address is never kept across a switch.
  int& error = *__errno_location();
  const int users_error = error;
  long outcome = ::syscall(number, args...);
  if (outcome == -1) outcome = -error;
  error = users_error;
  return outcome;
}

inline std::error_code error_of(long failed_call) noexcept {
  return {static_cast<int>(-failed_call), std::generic_category()};
}

inline timespec to_timespec(std::chrono::nanoseconds span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), (span - seconds).count()};
}

inline void close_descriptor(int fd) noexcept {
  tell_tsan_of_close(fd);
  system_call(SYS_close, fd);
}

inline void ring_eventfd(int fd) noexcept {
  const std::uint64_t ring = 1;
  system_call(SYS_write, fd, &ring, sizeof ring);
}

/// Closes a descriptor at the end of a scope.
class scoped_fd {
 public:
  /// A negative number, such as a failed call's result, is kept but not closed.
  explicit scoped_fd(long fd) noexcept : fd_(static_cast<int>(fd)) {}
  scoped_fd(const scoped_fd&) = delete;
  scoped_fd& operator=(const scoped_fd&) = delete;
  ~scoped_fd() { close(); }

  void close() noexcept {
    if (fd_ >= 0) close_descriptor(std::exchange(fd_, -1));
  }

  void reset(long fd) noexcept {
    close();
    fd_ = static_cast<int>(fd);
  }

  int get() const noexcept { return fd_; }

 private:
  int fd_;
};

}  // namespace weft::detail
