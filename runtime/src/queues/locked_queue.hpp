#pragma once

#include <cstddef>
#include <mutex>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

/// A first-in, first-out queue for any thread. It has no limit and never allocates, so a push can't fail.
class locked_queue {
 public:
  /// Needs no lock.
  std::size_t size() const noexcept { return size_.load(relaxed); }
  bool empty() const noexcept { return size() == 0; }

  void push(runnable& item) noexcept {
    const std::lock_guard guard(lock_);
    items_.push(item);
    size_.store(items_.size(), relaxed);
  }

  /// Takes the oldest, up to `most` of them.
  runnable_list take(std::size_t most) noexcept {
    runnable_list taken;
    if (empty()) return taken;
    const std::lock_guard guard(lock_);
    while (taken.size() < most && !items_.empty()) taken.push(*items_.pop());
    size_.store(items_.size(), relaxed);
    return taken;
  }

 private:
  spin_lock lock_;
  atomic<std::size_t> size_{0};
  runnable_list items_;
};

}  // namespace weft::detail
