#include <weft/call_once.hpp>
#include <weft/detail/misuse.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

bool once_flag::begin() noexcept {
  fiber& self = enter_wait();
  for (;;) {
    std::unique_lock guard(lock_);
    if (done_.load(relaxed)) return false;
    if (runner_ == &self) misuse("call_once was called from inside its own function, and would wait for itself");
    if (!runner_) {
      runner_ = &self;
      return true;
    }
    wait_link link;
    waiter(self, {"call_once", this}, uninterruptible).wait_in(waiters_, link, guard);
  }
}

void once_flag::end(bool succeeded) noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  runner_ = nullptr;
  if (succeeded) {
    done_.store(true, release);
    waiters_.claim_all(woken);
  } else {
    waiters_.claim_first_and_wake_ahead(woken, streak_);
  }
}

}  // namespace weft
