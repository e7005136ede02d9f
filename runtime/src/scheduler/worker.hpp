#pragma once

#include <cstddef>
#include <weft/stats.hpp>

#include "runtime/src/base/doorbell.hpp"
#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/fiber/overflow.hpp"
#include "runtime/src/poll/poller.hpp"
#include "runtime/src/scheduler/chores.hpp"
#include "runtime/src/scheduler/idle_loop.hpp"
#include "runtime/src/scheduler/rescue.hpp"
#include "runtime/src/scheduler/shared_state.hpp"

namespace weft::detail {

/// One thread of a runtime: its parts, and the loop over them.
class worker {
 public:
  /// Joins the crew. Throws std::system_error.
  worker(shared_state& shared, std::size_t index);

  /// The body of the thread. Returns when the runtime has ended.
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

  bool is_held_at_gate() const noexcept { return shared_.gate.holds(at_gate_); }
  worker_stats stats() noexcept;
  /// For a worker that has ended, and will never be destroyed.
  void close_descriptors() noexcept;

 private:
  runnable* next_to_run() noexcept;

  shared_state& shared_;
  doorbell doorbell_;
  poller poller_;
  dispatcher dispatcher_;
  rescue rescue_{dispatcher_, shared_.progress};
  chores chores_{dispatcher_, shared_, rescue_};
  idle_loop idle_{dispatcher_, shared_, chores_, rescue_};
  pause_gate::visitor at_gate_{0};
  signal_stack signal_stack_;
};

}  // namespace weft::detail
