// Runs something once, and parks those who come while it is under way. It may wait.
//
//   weft::once_flag connected;
//   weft::call_once(connected, connect_to_database);
#pragma once

#include <cstdint>
#include <utility>
#include <weft/detail/uncollected.hpp>
#include <weft/detail/wait_list.hpp>
#include <weft/errno.hpp>

namespace weft {

/// Remembers whether a call_once has succeeded.
class once_flag {
 public:
  constexpr once_flag() noexcept = default;
  once_flag(const once_flag&) = delete;
  once_flag& operator=(const once_flag&) = delete;
  ~once_flag() { waiters_.retire(lock_); }

 private:
  template <class F, class... Args>
  friend void call_once(once_flag& flag, F&& f, Args&&... args);

  /// Waits until it is done, or returns true if it is the caller's turn to try.
  bool begin() noexcept;
  void end(bool succeeded) noexcept;

  detail::atomic<bool> done_{false};
  detail::spin_lock lock_;
  std::uint32_t streak_ = 0;
  const detail::fiber* runner_ = nullptr;
  detail::wait_list waiters_;
};

/// As std::call_once: if `f` throws, the next caller tries. A failed result is only logged. Not interruptible.
template <class F, class... Args>
void call_once(once_flag& flag, F&& f, Args&&... args) {
  // Acquire: pairs with the release in end().
  if (flag.done_.load(detail::acquire) || !flag.begin()) return;
  struct attempt {
    once_flag& flag;
    bool succeeded = false;
    ~attempt() { flag.end(succeeded); }
  } own{flag};
  detail::call_and_drop("a call_once", std::forward<F>(f), std::forward<Args>(args)...);
  own.succeeded = true;
}

}  // namespace weft
