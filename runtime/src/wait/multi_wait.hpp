// A wait in several lists at once. It takes all their locks, so that the caller can see that nothing is ready at one
// instant, and so that it is in every list before any waker can come:
//
//   multi_wait lists(cases);
//   if (any_is_ready(cases)) return;
//   waiter wait(self, reason, interruptible);
//   lists.wait_with(wait);
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "runtime/src/wait/waiter.hpp"

namespace weft::detail {

inline wait_seat& seat_of(wait_seat& itself) noexcept { return itself; }
wait_seat& seat_of(auto& item) noexcept { return item.seat; }

/// An `Item` is a wait_seat, or has one called `seat`.
template <class Item>
class multi_wait {
 public:
  /// Sorts `items`, because every multi_wait takes its locks in address order. The caller may reorder them afterwards.
  explicit multi_wait(std::span<Item*> items) noexcept : items_(items) {
    std::ranges::sort(items, std::less<>(), [](Item* each) { return seat_of(*each).lock; });
    const spin_lock* last = nullptr;
    for (Item* each : items) {
      wait_seat& seat = seat_of(*each);
      seat.holds_lock = seat.lock != std::exchange(last, seat.lock);
      if (seat.holds_lock) seat.lock->lock();
    }
  }
  multi_wait(const multi_wait&) = delete;
  multi_wait& operator=(const multi_wait&) = delete;
  ~multi_wait() { unlock(); }

  /// Joins each list, gives up the locks, parks, and leaves the lists. `wait` then knows which link won.
  wait_outcome wait_with(waiter& wait) noexcept {
    for (Item* each : items_)
      if (wait_seat& seat = seat_of(*each); seat.list)
        seat.keeps_place&& seat.link.list ? wait.rejoin(seat.link) : wait.join(*seat.list, seat.link);
    wait.open();
    unlock();
    const wait_outcome outcome = wait.park();
    for (Item* each : items_)
      if (wait_seat& seat = seat_of(*each); seat.list) wait.leave(seat.link, *seat.lock);
    return outcome;
  }

 private:
  void unlock() noexcept {
    if (!std::exchange(is_locked_, false)) return;
    for (Item* each : items_)
      if (const wait_seat& seat = seat_of(*each); seat.holds_lock) seat.lock->unlock();
  }

  std::span<Item*> items_;
  bool is_locked_ = true;
};

}  // namespace weft::detail
