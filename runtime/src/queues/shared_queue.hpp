#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "runtime/src/queues/lane.hpp"
#include "runtime/src/queues/locked_queue.hpp"

namespace weft::detail {

/// Ready fibers that belong to no worker yet: they come from other threads, or from a rescue. As on a worker, started
/// fibers and jobs of each priority wait apart.
class alignas(cache_line) shared_queue {
 public:
  bool empty() const noexcept { return std::ranges::all_of(queues_, &locked_queue::empty); }
  std::size_t size() const noexcept {
    std::size_t sum = 0;
    for (const locked_queue& each : queues_) sum += each.size();
    return sum;
  }

  locked_queue& of(std::size_t priority, queue_kind kind) noexcept {
    return queues_[2 * priority + static_cast<std::size_t>(kind)];
  }
  void push(runnable& item) noexcept {
    of(item.priority, item.started ? queue_kind::started : queue_kind::jobs).push(item);
  }

 private:
  std::array<locked_queue, 2 * priority_count> queues_;
};

}  // namespace weft::detail
