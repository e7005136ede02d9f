#pragma once

#include <chrono>
#include <cstdint>

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/queues/locked_queue.hpp"

namespace weft::detail {

/// Jobs that can't start, because there is no address space for another stack.
class alignas(cache_line) stack_waiters {
 public:
  /// Address space can come free without weft knowing, so a sleeping worker tries again this often.
  static constexpr clock::duration retry_period = std::chrono::milliseconds(10);

  bool empty() const noexcept { return jobs_.empty(); }
  /// For whoever has found that nothing can happen unless one of these jobs starts. Returns whether many tries have
  /// failed since that was first found. The stacks are then held by fibers that wait for these jobs.
  bool are_hopeless() noexcept {
    is_last_hope_.store(true, relaxed);
    return last_tries_.load(relaxed) >= tries_before_giving_up;
  }
  /// Names the limit in the log, the first time.
  void add(job& work, crew& workers) noexcept;
  /// Queues those on `own` that it finds a stack for.
  void retry(dispatcher& own) noexcept;

 private:
  static constexpr std::uint32_t tries_before_giving_up = 100;

  locked_queue jobs_;
  atomic<bool> is_last_hope_{false};
  atomic<std::uint32_t> last_tries_{0};  // by the first worker, which keeps time
  atomic<bool> has_warned_{false};
};

}  // namespace weft::detail
