#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

/// A first-in, first-out queue for any thread. It has no limit and never allocates, so a push can't fail.
class locked_queue {
 public:
  // These three need no lock. Acquire: pairs with move_to().
  std::size_t size() const noexcept { return size_.load(acquire); }
  bool empty() const noexcept { return size() == 0; }
  /// How far the front has moved on. It wraps round.
  std::uint32_t departures() const noexcept { return departures_.load(relaxed); }

  void push(runnable& item) noexcept {
    const std::lock_guard guard(lock_);
    items_.push(item);
    size_.store(items_.size(), relaxed);
  }

  void push_front(runnable& item) noexcept {
    const std::lock_guard guard(lock_);
    const runnable_list rest = std::exchange(items_, {});
    items_.push(item);
    items_.append(rest);
    size_.store(items_.size(), relaxed);
    departures_.store(departures() - 1, relaxed);
  }

  runnable* pop() noexcept { return take(1).front(); }

  /// Takes the oldest, up to `most` of them. Taking all costs no more than taking one.
  runnable_list take(std::size_t most) noexcept {
    runnable_list taken;
    if (empty()) return taken;
    const std::lock_guard guard(lock_);
    if (most >= items_.size()) std::swap(taken, items_);
    while (taken.size() < most && !items_.empty()) taken.push(*items_.pop());
    size_.store(items_.size(), relaxed);
    departures_.store(departures() + static_cast<std::uint32_t>(taken.size()), relaxed);
    return taken;
  }

  runnable_list take_if(auto test) noexcept {
    runnable_list taken;
    const std::lock_guard guard(lock_);
    for (runnable_list all = std::exchange(items_, {}); runnable* item = all.pop();)
      (test(*item) ? taken : items_).push(*item);
    size_.store(items_.size(), relaxed);
    departures_.store(departures() + static_cast<std::uint32_t>(taken.size()), relaxed);
    return taken;
  }

  /// Moves the oldest to `ring`, which has room. Whoever looks here first and then there can't miss them. That doesn't
  /// count as departing. Returns how many it moved.
  std::size_t move_to(auto& ring, std::size_t most) noexcept {
    if (empty()) return 0;
    const std::lock_guard guard(lock_);
    const std::size_t count = std::min(most, items_.size());
    for (std::size_t moved = 0; moved < count; ++moved) ring.push(items_.pop());
    size_.store(items_.size(), release);
    return count;
  }

 private:
  spin_lock lock_;
  atomic<std::uint32_t> departures_{0};
  atomic<std::size_t> size_{0};
  runnable_list items_;
};

}  // namespace weft::detail
