#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Guards a few instructions, and is never held across a switch. Unlocking is a single store and the holder's last
/// touch, so whoever sees the lock free may destroy it.
class spin_lock {
 public:
  // Acquire: pairs with the release in unlock().
  bool try_lock() noexcept { return !held_.exchange(true, acquire); }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lock_contended();
  }

  void unlock() noexcept { held_.store(false, release); }

  /// For destructors: outwaits a holder whose work the caller has already seen.
  void wait_until_free() const noexcept {
    for (backoff delay; held_.load(acquire);) delay.pause();
  }

 private:
  // The loser stays away for about a microsecond, in which the holder does a run of operations on cache lines that it
  // has to itself. Coming back at once would move those lines between the cores for every one. The delay goes on
  // growing after a lost race, or many contenders would keep the lock's line from its holder.
  [[gnu::noinline]] void lock_contended() noexcept {
    backoff delay(32);
    do {
      while (held_.load(relaxed)) delay.pause();
    } while (!try_lock());
  }

  atomic<bool> held_{false};
};

}  // namespace weft::detail
