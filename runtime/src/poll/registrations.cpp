#include "runtime/src/poll/registrations.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "runtime/src/poll/poller.hpp"

namespace weft::detail {
namespace {

// Moving costs two system calls, so a fiber that was stolen once doesn't drag its descriptor along.
constexpr std::uint8_t waits_before_moving = 3;

auto belongs_to(const shared_state& runtime) noexcept {
  return [&runtime](const poller* one) { return one && &one->runtime() == &runtime; };
}

}  // namespace

// Acquire: pairs with the release in remove_all(), which settles without the lock.
void registrations::await_settled(held_lock& guard) const noexcept {
  for (backoff delay; is_unsettled_.load(acquire); guard.lock()) {
    guard.unlock();
    delay.pause();
  }
}

bool registrations::has_one_beside(const poller& here) const noexcept { return belongs_to(here.runtime())(current_); }

// Adding a descriptor to an epoll reports whatever is ready already, so a move loses no event.
long registrations::consider_moving(poller& here, int fd, std::uint64_t key, bool others_wait,
                                    held_lock& guard) noexcept try {
  if (is_unsettled_.load(acquire)) return 0;
  const auto is_local = belongs_to(here.runtime());
  if (const auto local = std::ranges::find_if(in_other_runtimes_, is_local); local != in_other_runtimes_.end()) {
    std::swap(*local, current_);
    if (!*local) in_other_runtimes_.erase(local);
    if (current_ == &here) return 0;
  } else if (current_ && others_wait && !is_local(current_)) {
    in_other_runtimes_.push_back(current_);
    current_ = nullptr;
  }

  const bool reliable = is_local(current_) && !current_->was_polled_by_rescuer();
  if (reliable && ++waits_elsewhere_ < waits_before_moving) return 0;
  poller* const old = std::exchange(current_, &here);
  waits_elsewhere_ = 0;
  is_unsettled_.store(true, relaxed);
  guard.unlock();
  const long failed = here.add(fd, key);
  if (failed == 0 && old) old->remove(fd);
  guard.lock();
  is_unsettled_.store(false, relaxed);
  if (failed != 0) current_ = old;
  return reliable ? 0 : failed;
} catch (const std::bad_alloc&) {
  return -ENOMEM;
}

bool registrations::has_one_in(const shared_state& runtime) const noexcept {
  return belongs_to(runtime)(current_) || std::ranges::any_of(in_other_runtimes_, belongs_to(runtime));
}

void registrations::remove_all(int fd, held_lock guard) noexcept {
  await_settled(guard);
  poller* const current = std::exchange(current_, nullptr);
  const std::vector<poller*> others = std::exchange(in_other_runtimes_, {});
  is_unsettled_.store(true, relaxed);
  guard.unlock();
  if (current) current->remove(fd);
  for (poller* each : others) each->remove(fd);
  is_unsettled_.store(false, release);
}

void registrations::forget_all() noexcept {
  if (current_) std::exchange(current_, nullptr)->forget();
  for (poller* each : in_other_runtimes_) each->forget();
  in_other_runtimes_.clear();
}

bool registrations::evict(poller& closing) noexcept {
  if (current_ == &closing) {
    current_ = nullptr;
  } else if (std::erase(in_other_runtimes_, &closing) == 0) {
    return false;
  }
  closing.forget();
  return true;
}

bool registrations::evict(const shared_state& runtime) noexcept {
  if (!belongs_to(runtime)(current_)) return std::erase_if(in_other_runtimes_, belongs_to(runtime)) > 0;
  current_ = nullptr;
  return true;
}

}  // namespace weft::detail
