// A worker's ring of runnables: first in, first out, and free of locks.
//
// Only the owner writes `tail_` and the slots. The owner and thieves all take from `head_`, by compare-and-swap.
// A thief copies slots before it swaps, so it may copy ones that are being overwritten; the swap then fails, because
// the owner reuses a slot only after it has seen `head_` move past it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <weft/detail/atomic.hpp>

#include "runtime/src/cpu.hpp"

namespace weft::detail {

/// `Item` is a pointer or an integer, and its zero means none. By itself this is what a thief sees.
template <class Item, std::uint32_t Capacity>
class run_queue {
  static_assert((Capacity & (Capacity - 1)) == 0, "the counters wrap round");

 public:
  class owner;

  bool empty() const noexcept { return head_.load(relaxed) == tail_.load(relaxed); }
  /// For statistics: the two ends are read at different times.
  std::uint32_t rough_size() const noexcept {
    const std::uint32_t tail = tail_.load(acquire), length = tail - head_.load(relaxed);
    return length > Capacity ? 0 : length;
  }

 private:
  atomic<Item>& slot(std::uint32_t position) noexcept { return slots_[position % Capacity]; }

  alignas(cache_line) atomic<std::uint32_t> head_{0};
  atomic<std::uint32_t> tail_{0};
  std::array<atomic<Item>, Capacity> slots_{};
};

/// The right to push and pop, which one thread has.
template <class Item, std::uint32_t Capacity>
class run_queue<Item, Capacity>::owner {
 public:
  /// A queue that has no thieves needs no compare-and-swap.
  owner(run_queue& queue, bool has_thieves) noexcept : queue_(queue), has_thieves_(has_thieves) {}
  owner(const owner&) = delete;
  owner& operator=(const owner&) = delete;

  /// Never too low. Acquire: pairs with a thief's swap, so it has read the slots that it took before they are reused.
  std::uint32_t size() const noexcept { return queue_.tail_.load(relaxed) - queue_.head_.load(acquire); }

  /// Returns false if the ring is full.
  bool push(Item item) noexcept {
    if (size() == Capacity) return false;
    const std::uint32_t tail = queue_.tail_.load(relaxed);
    queue_.slot(tail).store(item, relaxed);
    // Release: pairs with the thief's acquire of tail_, so it sees the slot filled and what the item points to.
    queue_.tail_.store(tail + 1, release);
    return true;
  }

  Item pop() noexcept {
    const std::uint32_t tail = queue_.tail_.load(relaxed);
    for (std::uint32_t head = queue_.head_.load(relaxed); head != tail;) {
      const Item item = queue_.slot(head).load(relaxed);
      if (!has_thieves_) {
        queue_.head_.store(head + 1, relaxed);
        return item;
      }
      if (queue_.head_.compare_exchange_weak(head, head + 1, relaxed)) return item;
    }
    return Item{};
  }

  /// Moves the older half of `victim`, rounded up, to this queue, as far as it fits. Returns how many that was.
  std::uint32_t steal_from(run_queue& victim) noexcept {
    const std::uint32_t room = Capacity - size();
    const std::uint32_t own_tail = queue_.tail_.load(relaxed);
    for (;;) {
      std::uint32_t head = victim.head_.load(acquire);
      const std::uint32_t length = victim.tail_.load(acquire) - head;
      if (length > Capacity) continue;  // the two were read at different times
      const std::uint32_t count = std::min(length - length / 2, room);
      if (count == 0) return 0;
      for (std::uint32_t i = 0; i < count; ++i)
        queue_.slot(own_tail + i).store(victim.slot(head + i).load(relaxed), relaxed);
      // Release: pairs with the acquire in the victim's size().
      if (!victim.head_.compare_exchange_weak(head, head + count, acq_rel)) continue;
      queue_.tail_.store(own_tail + count, release);
      return count;
    }
  }

 private:
  run_queue& queue_;
  bool has_thieves_;
};

}  // namespace weft::detail
