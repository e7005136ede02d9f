#include "runtime/src/queues/turn_queue.hpp"

#include <algorithm>

namespace weft::detail {

static_assert(refill_size <= ring_size, "a refill must fit in an empty ring");

void turn_queue::spill(runnable& item) noexcept { spill_.push(item); }

void turn_queue::push_all(runnable_list items) noexcept {
  while (!items.empty() && spill_.empty()) push(*items.pop());
  spill_.push_all(items);
}

void turn_queue::push_from_shared(runnable_list items) noexcept {
  // First, so that a rescue that takes them knows where they came from.
  ticket_after_shared_.store(next_ticket() + static_cast<std::uint32_t>(items.size()), relaxed);
  push_all(items);
}

void turn_queue::push_pinned(resumable& item) noexcept {
  item.ticket = next_ticket();
  pinned_.push(item);
  pinned_size_.store(pinned_.size(), relaxed);
}

runnable* turn_queue::pop_pinned() noexcept {
  runnable* item = pinned_.pop();
  if (!item) return nullptr;
  pinned_size_.store(pinned_.size(), relaxed);
  pinned_departures_.store(pinned_departures() + 1, relaxed);
  return item;
}

runnable* turn_queue::pop_slowly() noexcept {
  const auto* first_pinned = static_cast<const resumable*>(pinned_.front());
  if (first_pinned && static_cast<std::int32_t>(movable_departures() - first_pinned->ticket) >= 0) return pop_pinned();
  // A thief may empty the ring again between the refill and the pop.
  for (;;) {
    if (runnable* item = ring_.pop()) return item;
    if (spill_.move_to(ring_, refill_size) == 0) return pop_pinned();
  }
}

std::size_t turn_queue::steal_from(turn_queue& victim) noexcept {
  std::size_t count = ring_.steal_from(victim.ring_);
  if (count == 0) {
    const runnable_list taken = victim.spill_.take(std::min<std::size_t>(victim.spill_.size() / 2 + 1, ring_size / 2));
    push_all(taken);
    count = taken.size();
  }
  // These are older than what a rescue of the victim leaves in the shared queue, so they too would go back to its
  // front.
  if (count != 0) ticket_after_shared_.store(next_ticket(), relaxed);
  return count;
}

bool turn_queue::move_all_to(locked_queue& shared) noexcept {
  if (!has_movable()) return false;
  runnable_list taken = take_movable(), older;
  const std::size_t count = taken.size();
  // Read afterwards, because the owner may have gone on and fetched more. It wraps if they had all left before.
  const std::uint32_t ahead =
      ticket_after_shared_.load(relaxed) - movable_departures() + static_cast<std::uint32_t>(count);
  while (ahead <= count + ring_size && older.size() < ahead && !taken.empty()) older.push(*taken.pop());
  shared.put_back(older);
  shared.push_all(taken);
  return count != 0;
}

runnable_list turn_queue::take_movable() noexcept {
  runnable_list taken;
  run_queue<runnable*, ring_size> own(false);
  // An owner that is still pushing can't keep the caller here.
  while (taken.size() < ring_size && own.steal_from(ring_) != 0)
    while (runnable* item = own.pop()) taken.push(*item);
  taken.append(spill_.take(SIZE_MAX));
  return taken;
}

}  // namespace weft::detail
