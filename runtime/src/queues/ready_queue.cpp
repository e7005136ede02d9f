#include "runtime/src/queues/ready_queue.hpp"

#include <algorithm>
#include <array>

namespace weft::detail {

static_assert(refill_size <= ring_size, "a refill must fit in an empty ring");

std::size_t ready_queue::rough_size() const noexcept {
  return ring_.rough_size() + spill_.size() + backlog_.size() + (next_.empty() ? 0 : 1) + parents_.size() +
         pinned_size_.load(relaxed);
}

void ready_queue::push_all(runnable_list items) noexcept {
  while (runnable* item = items.pop()) push(*item);
}

void ready_queue::push_pinned(runnable& item) noexcept {
  pinned_.push(item);
  pinned_size_.store(pinned_.size(), relaxed);
}

void ready_queue::spill(runnable& item) noexcept { spill_.push(item); }

runnable* ready_queue::pop_pinned() noexcept {
  runnable* item = pinned_.pop();
  pinned_size_.store(pinned_.size(), relaxed);
  return item;
}

runnable* ready_queue::pop_beside_parents() noexcept {
  if (++parent_streak_ > longest_streak) {
    parent_streak_ = 0;
    if (runnable* item = has_queued() ? pop_queued() : nullptr) return item;
  }
  runnable* parent = parents_.take_newest();
  return parent ? parent : pop_queued();
}

runnable* ready_queue::refill_and_pop() noexcept {
  // A thief may empty the ring again between the refill and the pop.
  while (!spill_.empty() || !backlog_.empty()) {
    runnable_list spilled = spill_.take(refill_size);
    if (spilled.empty()) admit_newest(refill_size);
    while (runnable* item = spilled.pop()) ring_.push(item);
    if (runnable* item = ring_.pop()) return item;
  }
  return pop_pinned();
}

void ready_queue::admit_newest(std::size_t most) noexcept {
  if (backlog_.empty()) return;
  std::array<runnable*, refill_size> batch;
  push_each(backlog_.take_newest(std::span(batch).first(std::min(most, batch.size()))));
}

void ready_queue::admit_oldest() noexcept {
  if (!parents_.empty()) push_if_any(parents_.take_oldest());
  if (backlog_.empty()) return;
  std::array<runnable*, 1> batch;
  push_each(backlog_.take_oldest(batch));
}

std::size_t ready_queue::steal_queued(ready_queue& victim) noexcept {
  if (victim.parents_.size() > 1 && push_if_any(victim.parents_.take_oldest())) return 1;
  if (!victim.backlog_.empty()) {
    std::array<runnable*, ring_size / 2> batch;
    if (const std::size_t count = push_each(victim.backlog_.take_oldest(batch))) return count;
  }
  if (const std::size_t count = ring_.steal_from(victim.ring_)) return count;
  const runnable_list spilled = victim.spill_.take(refill_size);
  push_all(spilled);
  return spilled.size();
}

std::size_t ready_queue::steal_run_next(ready_queue& victim) noexcept {
  const std::size_t woken = push_if_any(victim.next_.empty() ? nullptr : victim.next_.take());
  return woken + push_if_any(victim.parents_.empty() ? nullptr : victim.parents_.take_oldest());
}

std::size_t ready_queue::push_if_any(runnable* item) noexcept {
  if (item) push(*item);
  return item ? 1 : 0;
}

std::size_t ready_queue::push_each(std::span<runnable*> items) noexcept {
  for (runnable* item : items) push(*item);
  return items.size();
}

}  // namespace weft::detail
