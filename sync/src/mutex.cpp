// `contended` means that the holder's unlock must look at the waiters. That unlock wakes one and sets the state to
// `free`, even if more are listed: the woken one marks it again when it runs, and until then the holder can lock and
// unlock at full speed.
#include <weft/detail/misuse.hpp>
#include <weft/mutex.hpp>

#include "sync/src/lock_request.hpp"

namespace weft {

using namespace detail;

void mutex::lock() noexcept {
  fiber& self = enter_wait();
  if (!try_lock()) [[unlikely]]
    lock_contended(self, never);
}

bool mutex::lock_by(clock::time_point limit) noexcept {
  fiber& self = enter_wait();
  return try_lock() || lock_contended(self, limit);
}

bool mutex::take_or_mark_contended() noexcept {
  for (state seen = state_.load(relaxed);;) {
    const state wanted = seen == state::free && waiters_.empty() ? state::locked : state::contended;
    if (state_.compare_exchange_weak(seen, wanted, acquire, relaxed)) return seen == state::free;
  }
}

bool mutex::lock_contended(fiber& self, clock::time_point limit) noexcept {
  return lock_request().pursue(self, {"mutex lock", this}, waiters_, waiters_lock_, limit,
                               [this](bool) { return take_or_mark_contended(); });
}

void mutex::unlock_contended() noexcept {
  if (state_.load(relaxed) == state::free) misuse("unlock of a mutex that isn't locked");
  wakeups woken;
  // The next holder may destroy the mutex at once, and the destructor waits for this lock.
  const std::lock_guard guard(waiters_lock_);
  if (lock_request* next = lock_request::claim_first(waiters_, woken); next && next->demands_handoff) {
    next->granted = true;
  } else {
    state_.store(state::free, release);
  }
}

}  // namespace weft
