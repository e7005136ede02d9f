#pragma once

#include <utility>

#include "runtime/src/dispatch/crew.hpp"
#include "runtime/src/dispatch/observer.hpp"
#include "runtime/src/scheduler/drain.hpp"
#include "runtime/src/scheduler/pause_gate.hpp"
#include "runtime/src/scheduler/run_state.hpp"
#include "runtime/src/scheduler/stack_waiters.hpp"
#include "runtime/src/scheduler/watcher_alarm.hpp"

namespace weft::detail {

/// All that the loops of one runtime's workers share.
struct shared_state {
  shared_state(scheduler* owner, resolved_settings settings) : crew(owner, std::move(settings)) {}

  /// Whether an idle worker must stop searching or sleeping, and look why.
  bool wants_attention() const noexcept { return state.is_halting() || gate.is_closed(); }

  /// For a worker that has slept, and has shown that it is awake.
  void note_awake_worker() noexcept {
    alarm.end_rest();
    if (crew.settings().stall_time != clock::duration::zero()) observer->worker_woke();
  }

  detail::crew crew;
  detail::observer* observer = nullptr;  // set before the first worker is made, if at all
  run_state state;
  pause_gate gate;
  watcher_alarm alarm;
  stack_waiters without_stack;
  detail::drain drain{crew};
};

}  // namespace weft::detail
