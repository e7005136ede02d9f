#pragma once

#include <chrono>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/chores.hpp"
#include "runtime/src/scheduler/duty.hpp"

namespace weft::detail {

/// What a spare does while it is off duty. It still serves its timers and sockets, and runs the fibers that are pinned
/// to it. Every other fiber it sends to the shared queue. Once it has had nothing pinned for a while, it retires.
class standby {
 public:
  /// Opening its descriptors again takes some tens of microseconds, so this is only to keep a steady load from doing
  /// that all the time.
  static constexpr clock::duration time_before_retiring = std::chrono::seconds(1);

  standby(dispatcher& own, shared_state& shared, duty& own_duty) noexcept
      : own_(own), shared_(shared), duty_(own_duty) {}

  void begin() noexcept;
  void end() noexcept;
  /// Returns a pinned fiber, or null if none is ready.
  runnable* next_pinned() noexcept;
  /// Returns when there may be something to do, or the spare has retired.
  void sleep() noexcept;

 private:
  dispatcher& own_;
  shared_state& shared_;
  duty& duty_;
  clock::time_point retire_at_;
};

}  // namespace weft::detail
