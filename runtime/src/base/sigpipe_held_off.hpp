#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// While it lives, a write of this thread's to a closed pipe only fails. weft's own output must not end the process. It
/// works in a signal handler.
class sigpipe_held_off {
 public:
  sigpipe_held_off() noexcept {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
    sigset_t pending;
    was_pending_ = sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
  }
  sigpipe_held_off(const sigpipe_held_off&) = delete;
  sigpipe_held_off& operator=(const sigpipe_held_off&) = delete;
  ~sigpipe_held_off() {
    const timespec at_once{};
    if (!was_pending_) system_call(SYS_rt_sigtimedwait, &sigpipe_, nullptr, &at_once, NSIG / 8UL);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t sigpipe_{}, before_{};
  bool was_pending_;
};

}  // namespace weft::detail
