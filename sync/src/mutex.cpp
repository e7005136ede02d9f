// `contended` means that the holder's unlock must look at the waiters. That unlock wakes one and sets the state to
// `free`, even if more are listed: the woken one marks it again when it runs, and until then the holder can lock and
// unlock at full speed.
#include <weft/detail/misuse.hpp>
#include <weft/mutex.hpp>

#include "runtime/src/clock.hpp"
#include "runtime/src/waiter.hpp"

namespace weft {

using namespace detail;

namespace {

// Handing over leaves the lock idle until its new holder gets a turn, so it is kept for those who keep losing.
constexpr auto patience = std::chrono::milliseconds(1);

struct lock_request {
  bool demands_handoff = false;
  bool granted = false;
};

}  // namespace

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
  const clock::time_point since = clock::now();
  lock_request request;
  for (bool lost_before = false;; lost_before = true) {
    std::unique_lock guard(waiters_lock_);
    if (take_or_mark_contended()) return true;
    if (has_passed(limit)) return false;
    request.demands_handoff = lost_before && clock::now() - since >= patience;
    wait_link link{.payload = &request};
    waiter wait(self, {"mutex lock", this}, uninterruptible, limit);
    wait.join(waiters_, link, lost_before);
    if (!wait.wait_joined(link, guard).claimed) return false;
    if (request.granted) return true;
  }
}

void mutex::unlock_contended() noexcept {
  if (state_.load(relaxed) == state::free) misuse("unlock of a mutex that isn't locked");
  wakeups woken;
  // The next holder may destroy the mutex at once, and the destructor waits for this lock.
  const std::lock_guard guard(waiters_lock_);
  const wait_link* link = waiters_.claim_first(woken);
  if (auto* request = link ? static_cast<lock_request*>(link->payload) : nullptr; request && request->demands_handoff) {
    request->granted = true;
  } else {
    state_.store(state::free, release);
  }
}

}  // namespace weft
