#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Stands for a thread's sleep in the kernel. Relacy reports a deadlock if nobody ends it.
class wakeup_fd {
 public:
  wakeup_fd() { rings_.init(false, 0, INT_MAX, RL_INFO); }
  wakeup_fd(const wakeup_fd&) = delete;
  ~wakeup_fd() { rings_.deinit(RL_INFO); }

  void ring() {
    ++unanswered_;
    rings_.signal(RL_INFO);
  }
  /// Returns false if it timed out, which it may do at any moment.
  bool await(bool may_time_out = false) {
    if (rings_.wait(false, may_time_out, RL_INFO) != rl::sema_wakeup_reason_success) return false;
    --unanswered_;
    return true;
  }
  bool has_rung() const { return unanswered_ != 0; }
  void close() {}

 private:
  rl::semaphore<wakeup_fd> rings_;
  int unanswered_ = 0;
};

}  // namespace weft::detail
