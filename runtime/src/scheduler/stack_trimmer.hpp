#pragma once

#include <cstdint>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/runtime_state.hpp"
#include "runtime/src/stacks/saved_stacks.hpp"

namespace weft::detail {

/// Gives the kernel the pages below the stack pointer of each fiber that has been parked for a while, whether that
/// fiber touched them or an earlier one on its stack. The watcher does this between its looks.
class stack_trimmer {
 public:
  explicit stack_trimmer(runtime_state& shared) noexcept : shared_(shared) {}

  /// Goes on for a part of a millisecond, if a pass is due.
  void work(clock::time_point now) noexcept;
  /// When that is worth calling again. It is `never` once every parked fiber has been trimmed.
  clock::time_point next_work() const noexcept;

 private:
  bool has_work() const noexcept;
  bool has_no_frames_below(const context& parked) noexcept;
  void trim(fiber& parked) noexcept;

  runtime_state& shared_;
  fiber_allocator::trim_pass pass_;
  saved_stacks unwound_;
  clock::time_point next_pass_;
  std::uint64_t turns_at_last_pass_ = 0;
};

}  // namespace weft::detail
