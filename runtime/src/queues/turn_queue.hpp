#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/runnable.hpp>

#include "runtime/src/queues/locked_queue.hpp"
#include "runtime/src/queues/queue_sizes.hpp"
#include "runtime/src/queues/run_queue.hpp"

namespace weft::detail {

/// One worker's first-in, first-out queue, with no limit. The front of it is a ring, and the rest a list.
///
/// Pinned fibers wait in a list that thieves don't see. Each has a ticket for the place that it would have had, so it
/// runs in the same order as the others.
class turn_queue {
 public:
  explicit turn_queue(bool has_thieves) noexcept : ring_(has_thieves) {}

  // For any thread.

  bool has_movable() const noexcept { return !spill_.empty() || !ring_.empty(); }
  std::size_t movable_size() const noexcept { return ring_.rough_size() + spill_.size(); }
  std::size_t pinned_size() const noexcept { return pinned_size_.load(relaxed); }
  /// How many of each kind have ever left. They wrap round.
  std::uint32_t movable_departures() const noexcept { return ring_.departures() + spill_.departures(); }
  std::uint32_t pinned_departures() const noexcept { return pinned_departures_.load(relaxed); }
  /// Moves everything that isn't pinned, oldest first, and returns whether there was any. What came from the front of
  /// `shared`, or was stolen, goes back there, or a job might lose its place again and again.
  bool move_all_to(locked_queue& shared) noexcept;

  // For the owner.

  bool empty() const noexcept { return !has_movable() && pinned_.empty(); }

  [[gnu::always_inline]] void push(runnable& item) noexcept {
    if (!spill_.empty() || !ring_.push(&item)) [[unlikely]]
      spill(item);
  }
  void push_all(runnable_list items) noexcept;
  void push_from_shared(runnable_list items) noexcept;
  void push_pinned(resumable& item) noexcept;

  [[gnu::always_inline]] runnable* pop() noexcept {
    runnable* item = pinned_.empty() ? ring_.pop() : nullptr;
    if (!item) return pop_slowly();
    prefetch_front();
    return item;
  }
  /// A pop and a push in one. Null, and nothing is pushed, unless the ring has an item and is all there is.
  [[gnu::always_inline]] runnable* swap_with_front(runnable& item) noexcept {
    runnable* front = pinned_.empty() && spill_.empty() ? ring_.pop() : nullptr;
    if (!front) return nullptr;
    if (!ring_.push(&item)) [[unlikely]]
      spill(item);
    prefetch_front();
    return front;
  }

  /// Takes some of the oldest of `victim`, and returns how many.
  std::size_t steal_from(turn_queue& victim) noexcept;

 private:
  /// What movable_departures() will be when all that is here now has left.
  std::uint32_t next_ticket() const noexcept {
    return movable_departures() + static_cast<std::uint32_t>(movable_size());
  }
  // Each fiber has a page of its own, so in a long queue the next is out of the TLB.
  [[gnu::always_inline]] void prefetch_front() noexcept {
    if (const auto* following = reinterpret_cast<const char*>(ring_.guess_front())) {
      __builtin_prefetch(following, 1);
      __builtin_prefetch(following + cache_line, 1);
    }
  }
  runnable_list take_movable() noexcept;
  runnable* pop_slowly() noexcept;
  runnable* pop_pinned() noexcept;
  void spill(runnable& item) noexcept;

  runnable_list pinned_;
  atomic<std::size_t> pinned_size_{0};
  atomic<std::uint32_t> pinned_departures_{0};
  atomic<std::uint32_t> ticket_after_shared_{0};

  // Thieves write these.
  run_queue<runnable*, ring_size> ring_;
  locked_queue spill_;
};

}  // namespace weft::detail
