#pragma once

#include <sys/eventfd.h>

#include <weft/detail/atomic.hpp>

#include "runtime/src/base/lost_descriptor.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// The eventfd through which any thread wakes a worker that sleeps in its epoll. Ringing does nothing while it is
/// closed.
class wakeup_fd {
 public:
  wakeup_fd() = default;
  wakeup_fd(const wakeup_fd&) = delete;
  wakeup_fd& operator=(const wakeup_fd&) = delete;
  ~wakeup_fd() { close(); }

  /// Returns the descriptor, or minus the error.
  long open() noexcept {
    const long fd = open_eventfd(EFD_NONBLOCK);
    fd_.exchange(static_cast<int>(fd), seq_cst);
    return fd;
  }

  // Sequentially consistent: ring() finds it closed, or close() waits for the ring. So none lands on a reused number.
  void ring() noexcept {
    ringers_.fetch_add(1, seq_cst);
    if (const int fd = fd_.load(seq_cst); fd >= 0 && ring_eventfd(fd) < 0) stop_for_lost_descriptor(fd);
    ringers_.fetch_sub(1, release);
  }
  void close() noexcept {
    const scoped_fd closing(fd_.exchange(-1, seq_cst));
    for (backoff delay; ringers_.load(seq_cst) != 0;) delay.pause();
  }

 private:
  atomic<int> fd_{-1};
  atomic<int> ringers_{0};
};

}  // namespace weft::detail
