#include "runtime/src/ready_queue.hpp"

#include <algorithm>
#include <array>

namespace weft::detail {

static_assert(refill_size <= ring_size, "a refill must fit in an empty ring");

runnable* ready_queue::refill_and_pop() noexcept {
  // A thief may empty the ring again between the refill and the pop.
  while (!work_.spill.empty() || !work_.backlog.empty()) {
    runnable_list spilled = work_.spill.take(refill_size);
    if (spilled.empty()) admit_newest(refill_size);
    while (runnable* item = spilled.pop()) ring_.push(item);
    if (runnable* item = ring_.pop()) return item;
  }
  return pop_pinned();
}

void ready_queue::admit_newest(std::size_t most) noexcept {
  if (work_.backlog.empty()) return;
  std::array<runnable*, refill_size> batch;
  push_each(work_.backlog.take_newest(std::span(batch).first(std::min(most, batch.size()))));
}

void ready_queue::admit_oldest() noexcept {
  if (work_.backlog.empty()) return;
  std::array<runnable*, 1> batch;
  push_each(work_.backlog.take_oldest(batch));
}

std::size_t ready_queue::steal_queued(stealable_work& victim) noexcept {
  if (!victim.backlog.empty()) {
    std::array<runnable*, ring_size / 2> batch;
    if (const std::size_t count = push_each(victim.backlog.take_oldest(batch))) return count;
  }
  if (const std::size_t count = ring_.steal_from(victim.ring)) return count;
  const runnable_list spilled = victim.spill.take(refill_size);
  push_all(spilled);
  return spilled.size();
}

std::size_t ready_queue::steal_next(stealable_work& victim) noexcept {
  runnable* item = victim.next.empty() ? nullptr : victim.next.take();
  if (item) push(*item);
  return item ? 1 : 0;
}

std::size_t ready_queue::push_each(std::span<runnable*> items) noexcept {
  for (runnable* item : items) push(*item);
  return items.size();
}

}  // namespace weft::detail
