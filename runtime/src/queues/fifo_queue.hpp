#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/runnable.hpp>

#include "runtime/src/base/tuning.hpp"
#include "runtime/src/queues/locked_queue.hpp"
#include "runtime/src/queues/ring.hpp"

namespace weft::detail {

/// One worker's first-in, first-out queue, which has no limit, and from which others may steal. Its front is a ring.
/// What doesn't fit there, or comes from another thread, waits in the overflow list behind it.
class fifo_queue {
 public:
  // For any thread.

  bool empty() const noexcept { return overflow_.empty() && ring_.empty(); }
  std::size_t size() const noexcept { return ring_.rough_size() + overflow_.size(); }
  /// How many items have ever left. It wraps round.
  std::uint32_t departures() const noexcept { return ring_.departures() + overflow_.departures(); }
  [[gnu::noinline]] void push_to_overflow(runnable& item) noexcept { overflow_.push(item); }

  // For the owner.

  [[gnu::always_inline]] void push(runnable& item) noexcept {
    if (!overflow_.empty() || !ring_.push(&item)) [[unlikely]]
      push_to_overflow(item);
  }
  [[gnu::always_inline]] runnable* pop() noexcept {
    runnable* item = ring_.pop();
    if (!item) return refill_and_pop();
    // Each fiber has a page of its own, so in a long queue the next is out of the TLB.
    if (const auto* following = reinterpret_cast<const char*>(ring_.guess_front())) {
      __builtin_prefetch(following, 1);
      __builtin_prefetch(following + cache_line, 1);
    }
    return item;
  }

  /// Takes the older half of `victim`, but no more than `most`. Returns how many.
  std::size_t steal_from(fifo_queue& victim, std::size_t most = SIZE_MAX) noexcept {
    const auto limit = static_cast<std::uint32_t>(std::min<std::size_t>(most, half_a_ring));
    if (const std::size_t count = ring_.steal_from(victim.ring_, limit)) return count;
    runnable_list taken = victim.overflow_.take(std::min<std::size_t>(victim.overflow_.size() / 2 + 1, limit));
    const std::size_t count = taken.size();
    while (runnable* item = taken.pop()) push(*item);
    return count;
  }

 private:
  static constexpr std::uint32_t half_a_ring = tuning::ring_size / 2;

  [[gnu::noinline]] runnable* refill_and_pop() noexcept {
    // A thief may empty the ring again between the refill and the pop.
    while (overflow_.move_to(ring_, half_a_ring) != 0)
      if (runnable* item = ring_.pop()) return item;
    return nullptr;
  }

  ring<runnable*, tuning::ring_size> ring_;
  locked_queue overflow_;
};

}  // namespace weft::detail
