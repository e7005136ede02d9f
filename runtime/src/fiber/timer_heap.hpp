#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

class timer_heap;

/// Each fiber has one timer. It stays armed when a wait ends early, and later waits that end later rely on it: when it
/// fires, the fiber is poked and arms it again. So a timeout that never fires costs no lock and no heap operation.
class timer {
 public:
  /// Sequentially consistent: a waiter opens its wait and then reads this, while expire() resets it and then pokes.
  clock::time_point due() const noexcept { return due_.load(seq_cst); }

  /// For the owner. Afterwards no heap touches the timer, not even one that was firing it.
  void disarm() noexcept {
    if (heap_) leave_heap();
  }

 private:
  friend class timer_heap;

  void leave_heap() noexcept;

  atomic<clock::time_point> due_{never};  // `never` while it is in no heap; written under the heap's lock
  timer_heap* heap_ = nullptr;            // the last heap that it was in; only the owner writes it
  std::uint32_t index_ = 0;
};

/// One worker's timers. Only that worker adds to it, so it never sleeps past a timer; anyone may remove or expire.
class timer_heap {
 public:
  /// Returns false if there is no memory for it.
  bool arm(timer& item, clock::time_point when) noexcept;

  clock::time_point earliest() const noexcept { return earliest_.load(relaxed); }
  std::size_t size() const noexcept {
    const std::lock_guard guard(lock_);
    return entries_.size();
  }

  /// Calls `fire` under the lock for the timers that are due, earliest first.
  template <class Fire>
  void expire(clock::time_point now, Fire fire) noexcept {
    constexpr int per_lock = 128;  // so that a fiber which is ending elsewhere doesn't wait long for the lock
    while (earliest() <= now) {
      const std::lock_guard guard(lock_);
      for (int count = 0; count < per_lock && earliest() <= now; ++count) {
        timer& item = *entries_.front().item;
        remove(item);
        fire(item);
      }
    }
  }

 private:
  friend class timer;

  struct entry {
    clock::time_point when;
    timer* item;
  };

  // Four children fill a cache line, and halve the number of timers that a change has to touch.
  static constexpr std::size_t arity = 4;

  void remove(timer& item) noexcept;
  void settle(std::size_t hole, entry moving) noexcept;
  void place(std::size_t index, entry placed) noexcept;

  mutable spin_lock lock_;
  atomic<clock::time_point> earliest_{never};
  std::vector<entry> entries_;
};

}  // namespace weft::detail
