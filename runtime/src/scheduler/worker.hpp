#pragma once

#include <cstddef>
#include <weft/stats.hpp>

#include "runtime/src/base/doorbell.hpp"
#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/fiber/overflow.hpp"
#include "runtime/src/poll/poller.hpp"
#include "runtime/src/scheduler/chores.hpp"
#include "runtime/src/scheduler/duty.hpp"
#include "runtime/src/scheduler/idle_loop.hpp"
#include "runtime/src/scheduler/shared_state.hpp"
#include "runtime/src/scheduler/standby.hpp"

namespace weft::detail {

/// One thread of a runtime, of the fixed pool or a spare: its parts, and the loop over them.
class worker {
 public:
  /// Its epoll has to be opened before it runs.
  worker(shared_state& shared, std::size_t index);

  /// The body of the thread. Returns when the runtime has ended, or the spare has retired.
  void run() noexcept;

  // The steps of run() that a simulation's loop takes too.

  void adopt_thread() noexcept;
  void leave_thread() noexcept;
  /// Waits while a dump holds the workers. Returns whether it had to.
  bool wait_at_gate() noexcept;
  /// Null if `next` is a job that now waits for a stack.
  fiber* make_resumable(runnable& next) noexcept;
  dispatcher& turns() noexcept { return dispatcher_; }

  // For any thread.

  detail::duty& duty() noexcept { return duty_; }
  poller& events() noexcept { return poller_; }
  /// One that has no thread passes the gate before its first turn.
  bool is_held_at_gate() const noexcept { return dispatcher_.thread_id() == 0 || shared_.gate.holds(at_gate_); }
  void add_stats(worker_stats& into) noexcept;

 private:
  runnable* next_to_run() noexcept;
  void change_duty() noexcept;
  void see_out_lock_holders() noexcept;

  shared_state& shared_;
  doorbell doorbell_;
  poller poller_;
  dispatcher dispatcher_;
  detail::duty duty_;
  chores chores_{dispatcher_, shared_};
  idle_loop idle_{dispatcher_, shared_, chores_, duty_};
  standby standby_{dispatcher_, shared_, duty_};
  pause_gate::visitor at_gate_{0};
  signal_stack signal_stack_;
};

}  // namespace weft::detail
