#pragma once

#include <sys/eventfd.h>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// The eventfd through which any thread wakes a worker that sleeps in its epoll.
class doorbell {
 public:
  doorbell() noexcept : fd_(system_call(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

  void ring() noexcept { ring_eventfd(fd_.get()); }
  /// Ringing does nothing afterwards.
  void close() noexcept { fd_.close(); }
  /// Minus the error if it could not be made.
  int fd() const noexcept { return fd_.get(); }

 private:
  scoped_fd fd_;
};

}  // namespace weft::detail
