// A work-stealing ring buffer: first in, first out, and free of locks.
//
// Only the owner writes `tail_` and the slots. The owner and thieves all take from `head_`, by compare-and-swap.
// A thief copies slots before it swaps, so it may copy ones that are being overwritten; the swap then fails, because
// the owner reuses a slot only after it has seen `head_` move past it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

/// `Item` is a pointer or an integer, and its zero means none.
template <class Item, std::uint32_t Capacity>
class alignas(cache_line) ring {
  static_assert((Capacity & (Capacity - 1)) == 0, "the counters wrap round");

 public:
  // For any thread.

  bool empty() const noexcept { return head_.load(relaxed) == tail_.load(relaxed); }
  /// How many items have ever left. It wraps round.
  std::uint32_t departures() const noexcept { return head_.load(relaxed); }
  /// For statistics: the two ends are read at different times.
  std::uint32_t rough_size() const noexcept {
    const std::uint32_t tail = tail_.load(acquire), length = tail - head_.load(relaxed);
    return length > Capacity ? 0 : length;
  }

  // For the owner.

  /// Never too low. Acquire: pairs with a thief's swap, so it has read the slots that it took before they are reused.
  std::uint32_t size() const noexcept { return tail_.load(relaxed) - head_.load(acquire); }

  /// Returns false if the ring is full.
  bool push(Item item) noexcept {
    if (size() == Capacity) return false;
    const std::uint32_t tail = tail_.load(relaxed);
    slot(tail).store(item, relaxed);
    // Release: pairs with the thief's acquire of tail_, so it sees the slot filled and what the item points to.
    tail_.store(tail + 1, release);
    return true;
  }

  Item pop() noexcept {
    const std::uint32_t tail = tail_.load(relaxed);
    for (std::uint32_t head = head_.load(relaxed); head != tail;) {
      const Item item = slot(head).load(relaxed);
      if (head_.compare_exchange_weak(head, head + 1, relaxed)) return item;
    }
    return Item{};
  }

  /// Only a hint for the cache: it may be gone, or an old one.
  Item guess_front() noexcept { return slot(head_.load(relaxed)).load(relaxed); }

  /// Moves the older half of `victim`, rounded up, to this ring, but no more than `most`. Returns how many.
  std::uint32_t steal_from(ring& victim, std::uint32_t most) noexcept {
    const std::uint32_t room = std::min(Capacity - size(), most);
    const std::uint32_t own_tail = tail_.load(relaxed);
    for (;;) {
      std::uint32_t head = victim.head_.load(acquire);
      const std::uint32_t length = victim.tail_.load(acquire) - head;
      if (length > Capacity) continue;  // the two were read at different times
      const std::uint32_t count = std::min(length - length / 2, room);
      if (count == 0) return 0;
      for (std::uint32_t i = 0; i < count; ++i) slot(own_tail + i).store(victim.slot(head + i).load(relaxed), relaxed);
      // Release: pairs with the acquire in the victim's size().
      if (!victim.head_.compare_exchange_weak(head, head + count, acq_rel)) continue;
      tail_.store(own_tail + count, release);
      return count;
    }
  }

 private:
  atomic<Item>& slot(std::uint32_t position) noexcept { return slots_[position % Capacity]; }

  atomic<std::uint32_t> head_{0};
  atomic<std::uint32_t> tail_{0};
  std::array<atomic<Item>, Capacity> slots_{};
};

}  // namespace weft::detail
