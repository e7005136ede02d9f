// `contended` means that the holder's unlock must look at the waiters. That unlock wakes one and sets the state to
// `free`, even if more are listed: the woken one marks it again when it runs, and until then the holder can lock and
// unlock at full speed.
#include <weft/detail/misuse.hpp>
#include <weft/mutex.hpp>

#include "sync/src/lock_request.hpp"

namespace weft {

using namespace detail;

inline bool mutex::try_lock_as(const fiber& self) noexcept {
  // Acquire: pairs with the release in unlock().
  state expected = state::free;
  if (!state_.compare_exchange_strong(expected, state::locked, acquire, relaxed)) return false;
  holder_.store(self.identity(), relaxed);
  return true;
}

bool mutex::try_lock() noexcept { return try_lock_as(current_fiber()); }

void mutex::lock() noexcept {
  fiber& self = enter_wait();
  if (!try_lock_as(self)) [[unlikely]]
    lock_contended(self, never);
}

bool mutex::lock_by(clock::time_point limit) noexcept {
  fiber& self = enter_wait();
  return try_lock_as(self) || lock_contended(self, limit);
}

bool mutex::take_or_mark_contended() noexcept {
  for (state seen = state_.load(relaxed);;) {
    const state wanted = seen == state::free && waiters_.empty() ? state::locked : state::contended;
    if (state_.compare_exchange_weak(seen, wanted, acquire, relaxed)) return seen == state::free;
  }
}

bool mutex::lock_contended(fiber& self, clock::time_point limit) noexcept {
  const bool taken = lock_request(self).pursue({"mutex lock", this, describe}, waiters_, waiters_lock_, limit,
                                               [this](bool) { return take_or_mark_contended(); });
  if (taken) holder_.store(self.identity(), relaxed);
  return taken;
}

wait_subject mutex::describe(const void* awaited) {
  const auto& lock = *static_cast<const mutex*>(awaited);
  return {address_text(awaited), lock.state_.load(relaxed) == state::free ? 0 : lock.holder_.load(relaxed)};
}

void mutex::unlock_contended() noexcept {
  if (state_.load(relaxed) == state::free) misuse("unlock of a mutex that isn't locked");
  wakeups woken;
  // The next holder may destroy the mutex at once, and the destructor waits for this lock.
  const std::lock_guard guard(waiters_lock_);
  if (lock_request* next = lock_request::claim_first(waiters_, woken); next && next->demands_handoff) {
    next->granted = true;
    holder_.store(next->self.identity(), relaxed);
  } else {
    state_.store(state::free, release);
  }
}

}  // namespace weft
