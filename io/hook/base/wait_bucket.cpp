#include "io/hook/base/wait_bucket.hpp"

#include <algorithm>
#include <mutex>

namespace weft::detail {

wait_bucket::entry::entry(wait_bucket& bucket, key at, bool goes_first) noexcept : bucket_(bucket), key_(at) {
  {
    const std::lock_guard guard(bucket.lock_);
    const entry* const earlier = at.second == role::overdue ? bucket.first(at) : nullptr;
    ticket_ = earlier ? earlier->ticket_ : bucket.tickets_++;
    bucket.insert(*this, goes_first);
  }
  // Pairs with the fence of a waker that holds no lock in common with the waiter.
  if (at.second <= role::sharer) full_fence();
}

wait_bucket::entry::~entry() {
  wakeups woken;
  const std::lock_guard guard(bucket_.lock_);
  if (stage_ == stage::listed || listed_as_ != key_.second) bucket_.erase(*this);
  // One that was woken and never parked leaves the wake-up to the next.
  if (entry* next = stage_ == stage::woken ? bucket_.first(key_) : nullptr) bucket_.wake(*next, woken);
}

// NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): whoever ends the wait takes the link out of the list.
bool wait_bucket::entry::park(const wait_reason& reason, clock::time_point until) noexcept {
  std::unique_lock guard(bucket_.lock_);
  if (stage_ == stage::listed) {
    wait_link link;
    waiter(current_fiber(), reason, uninterruptible, until).wait_in(parked_, link, guard);
    guard.lock();
  }
  if (stage_ == stage::listed) return false;
  stage_ = stage::has_taken_wake_up;
  return true;
}
// NOLINTEND(clang-analyzer-core.StackAddressEscape)

bool wait_bucket::has(key at) noexcept {
  if (!may_have_any()) return false;
  const std::lock_guard guard(lock_);
  return first(at) != nullptr;
}

std::uint64_t wait_bucket::holder_of(const void* lock) noexcept {
  const std::lock_guard guard(lock_);
  const entry* found = first({lock, role::holder});
  if (!found) return 0;
  return found->owner_ ? identity_of(*found->owner_) : identity_of_unknown_thread;
}

bool wait_bucket::has_on_this_thread(key at) noexcept {
  if (!may_have_any()) return false;
  const std::lock_guard guard(lock_);
  const auto [begin, end] = entries().equal_range(at);
  return std::any_of(begin, end, [](const entry& each) { return each.thread_ == thrd_current(); });
}

void wait_bucket::wake_next(const void* address) noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  wake_oldest(address, woken);
  if (first({address, role::preferred_writer})) return;
  while (entry* sharer = first({address, role::sharer})) wake(*sharer, woken);
}

void wait_bucket::wake_oldest(const void* address) noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  wake_oldest(address, woken);
}

void wait_bucket::wake_all(const void* address) noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  while (entry* oldest = first({address, role::waiter})) wake(*oldest, woken);
}

void wait_bucket::wake_everyone() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  for (auto next = entries().begin(); next != entries().end();)
    if (entry& each = *next++; each.listed_as_ == role::waiter) wake(each, woken);
}

wait_bucket::entry* wait_bucket::first(key at) noexcept {
  const auto found = entries().lower_bound(at);
  return found != entries().end() && key_of_entry()(*found) == at ? &*found : nullptr;
}

void wait_bucket::wake_oldest(const void* address, wakeups& woken) noexcept {
  if (entry* oldest = first({address, role::waiter}); oldest && !first({address, role::overdue_sharer}))
    wake(*oldest, woken);
}

void wait_bucket::insert(entry& one, bool goes_first) noexcept {
  tree& all = entries();
  const key at = key_of_entry()(one);
  all.insert_before(goes_first ? all.lower_bound(at) : all.upper_bound(at), one);
  counts_.store(counts_.load(relaxed) + weight_of(one.listed_as_), relaxed);
}

void wait_bucket::erase(entry& one) noexcept {
  entries().erase(entries().iterator_to(one));
  counts_.store(counts_.load(relaxed) - weight_of(one.listed_as_), relaxed);
}

// If its time has come meanwhile, it still finds that it was woken.
void wait_bucket::wake(entry& one, wakeups& woken) noexcept {
  erase(one);
  one.stage_ = entry::stage::woken;
  one.parked_.claim_first(woken);
  const entry* const overdue = one.listed_as_ == role::waiter ? first({one.key_.first, role::overdue}) : nullptr;
  if (!overdue || static_cast<std::int32_t>(one.ticket_ - overdue->ticket_) > 0) return;
  one.listed_as_ = role::overdue;
  one.ticket_ = overdue->ticket_;
  insert(one, false);
}

}  // namespace weft::detail
