#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>

#include "runtime/src/base/cpu.hpp"
#include "runtime/src/queues/locked_queue.hpp"

namespace weft::detail {

/// Carries fibers into a runtime from other threads. It is first in, first out for each thread that pushes.
class shared_queue {
 public:
  explicit shared_queue(std::size_t consumers);
  ~shared_queue();

  bool empty() const noexcept { return count_.load(relaxed) <= 0; }
  std::size_t size() const noexcept { return static_cast<std::size_t>(std::max(count_.load(relaxed), 0L)); }
  void push(runnable& item) noexcept;
  /// A share of what is queued. Each `consumer` is one thread.
  runnable_list take(std::size_t consumer) noexcept;

 private:
  struct state;

  std::unique_ptr<state> state_;
  locked_queue when_out_of_memory_;
  // concurrentqueue's own "empty" is a guess. This rises after a push and falls after a take, so it may dip below zero.
  alignas(cache_line) atomic<std::ptrdiff_t> count_{0};
};

}  // namespace weft::detail
