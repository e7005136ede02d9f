#pragma once

#include <cstdint>
#include <weft/clock.hpp>

#include "runtime/src/base/named_thread.hpp"
#include "runtime/src/scheduler/delay_gauge.hpp"
#include "runtime/src/scheduler/hang_watch.hpp"
#include "runtime/src/scheduler/roster.hpp"
#include "runtime/src/scheduler/sightings.hpp"
#include "runtime/src/scheduler/spike_watch.hpp"
#include "runtime/src/scheduler/stack_trimmer.hpp"
#include "runtime/src/scheduler/staffing.hpp"

namespace weft::detail {

/// The thread that looks at a runtime's workers from outside, because a worker that is stuck can't say so. It runs no
/// fiber. It looks every millisecond while they are busy, less often beside a trickle of work, and not at all while the
/// runtime is idle.
class watcher {
 public:
  watcher(shared_state& shared, roster& threads) : shared_(shared), roster_(threads) {}

  /// Throws std::system_error.
  void start();
  void stop() noexcept;

  const delay_gauge& delays() const noexcept { return delays_; }

 private:
  void run() noexcept;
  void look(clock::time_point now, clock::duration elapsed) noexcept;
  bool any_worker_is_awake() const noexcept;
  void rest(std::uint32_t rings_seen) noexcept;

  shared_state& shared_;
  roster& roster_;
  sightings seen_{shared_.crew, roster_};
  staffing staffing_{shared_, roster_, seen_};
  hang_watch hangs_{shared_, seen_, staffing_};
  delay_gauge delays_{shared_.crew};
  stack_trimmer trimmer_{shared_};
  spike_watch spikes_;
  atomic<bool> has_started_{false}, is_stopping_{false};
  named_thread thread_;
};

}  // namespace weft::detail
