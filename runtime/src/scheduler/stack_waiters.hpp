#pragma once

#include <chrono>

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/queues/locked_queue.hpp"

namespace weft::detail {

/// Jobs that can't start, because there is no address space for another stack.
class alignas(cache_line) stack_waiters {
 public:
  /// Address space can come free without weft knowing, so a sleeping worker tries again this often.
  static constexpr clock::duration retry_period = std::chrono::milliseconds(10);

  bool empty() const noexcept { return jobs_.empty(); }
  /// Names the limit in the log, the first time.
  void add(job& work, crew& workers) noexcept;
  /// Queues those on `own` that it finds a stack for.
  void retry(dispatcher& own) noexcept;

 private:
  locked_queue jobs_;
  atomic<bool> has_warned_{false};
};

}  // namespace weft::detail
