#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <weft/broadcast.hpp>
#include <weft/detail/misuse.hpp>

#include "runtime/src/base/everlasting.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft {
namespace detail {
namespace {

class broadcast_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.broadcast"; }
  std::string message(int /*code*/) const override { return "the subscriber fell behind, and has missed values"; }
};

}  // namespace

broadcast_core::broadcast_core(std::size_t capacity) : capacity_(capacity) {
  if (capacity < 1 || capacity > std::size_t{1} << 30)
    throw std::invalid_argument("weft: a broadcast can't have a capacity of " +
                                std::to_string(static_cast<std::ptrdiff_t>(capacity)) + ": expected 1 to 2^30");
}

// `value` takes the place of the one that is dropped, and so destroys that after the unlock.
result<void> broadcast_core::send(shared_value value) {
  wakeups woken;
  const std::lock_guard guard(lock_);
  if (is_closed_) return errc::closed;
  if (subscribers_ == 0) return {};
  if (ring_.size() < capacity_) ring_.emplace_back();
  slot& newest = slot_at(sent_);
  const bool is_full = sent_++ - oldest_ == capacity_;
  newest.value.swap(value);
  const std::size_t lagging = std::exchange(newest.cursors, std::exchange(caught_up_, 0));
  if (is_full) cursors_at(++oldest_) += lagging;
  waiters_.claim_all(woken);
  return {};
}

void broadcast_core::close() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  is_closed_ = true;
  waiters_.claim_all(woken);
}

std::size_t broadcast_core::subscribers() noexcept {
  const std::lock_guard guard(lock_);
  return subscribers_;
}

broadcast_cursor::broadcast_cursor(std::shared_ptr<broadcast_core> source) noexcept : core_(std::move(source)) {
  const std::lock_guard guard(core_->lock_);
  ++core_->subscribers_;
  ++core_->caught_up_;
  next_ = core_->sent_;
}

broadcast_cursor& broadcast_cursor::operator=(broadcast_cursor&& other) noexcept {
  broadcast_cursor replaced(std::move(other));
  core_.swap(replaced.core_);
  std::swap(next_, replaced.next_);
  uncopied_.swap(replaced.uncopied_);
  return *this;
}

// It destroys only the values that were kept for it alone, each outside the lock.
broadcast_cursor::~broadcast_cursor() {
  if (!core_) return;
  std::unique_lock guard(core_->lock_);
  --core_->subscribers_;
  --core_->cursors_at(std::max(next_, core_->oldest_));
  for (; core_->oldest_ < core_->sent_ && core_->is_oldest_unwanted(); guard.lock()) {
    const shared_value unread = std::move(core_->slot_at(core_->oldest_++).value);
    guard.unlock();
  }
}

broadcast_core& broadcast_cursor::core() const noexcept {
  if (!core_) misuse("use of a subscription that is default-made or moved from");
  return *core_;
}

wait_seat broadcast_cursor::seat() const noexcept { return {&core().lock_, &core().waiters_}; }

result<shared_value> broadcast_cursor::take() noexcept {
  if (uncopied_) return std::move(uncopied_);
  broadcast_core& source = *core_;
  if (next_ == source.sent_) return source.is_closed_ ? errc::closed : errc::would_block;
  if (next_ < source.oldest_) {
    next_ = source.oldest_;
    return broadcast_errc::lagged;
  }
  broadcast_core::slot& own = source.slot_at(next_);
  const bool is_last_reader = --own.cursors == 0 && next_ == source.oldest_;
  ++source.cursors_at(++next_);
  if (!is_last_reader) return own.value;
  ++source.oldest_;
  return std::move(own.value);
}

result<shared_value> broadcast_cursor::try_recv() noexcept {
  const std::lock_guard guard(core().lock_);
  return take();
}

result<shared_value> broadcast_cursor::recv() noexcept {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  for (broadcast_core& source = core();;) {
    std::unique_lock guard(source.lock_);
    if (uncopied_ || next_ != source.sent_ || source.is_closed_) return take();
    wait_link link;
    const wait_outcome outcome =
        waiter(self, {"broadcast", &source}, interruptible).wait_in(source.waiters_, link, guard);
    if (outcome.interrupted()) return outcome.interrupt;
  }
}

}  // namespace detail

std::error_code make_error_code(broadcast_errc code) noexcept {
  return {static_cast<int>(code), detail::everlasting<detail::broadcast_category>()};
}

}  // namespace weft
