#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <system_error>
#include <vector>
#include <weft/deadline.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/context.hpp"
#include "runtime/src/local_values.hpp"
#include "runtime/src/message.hpp"
#include "runtime/src/quick_random.hpp"
#include "runtime/src/timer_heap.hpp"
#include "runtime/src/wait_word.hpp"

namespace weft::detail {

class supervisor;
class worker;

/// What a parked fiber waits for, in words for people.
struct wait_reason {
  const char* action;  // "channel receive"
  const void* object = nullptr;
};

/// What few fibers need, kept out of the record so that the others don't pay for it.
struct fiber_extras {
  std::string name;
  std::stop_source stop{std::nostopstate};
  local_values locals;  // only the fiber itself uses these
};

/// Stop tokens of cancelled fibers. Stopping one runs users' callbacks, so it is done when this is destroyed, outside
/// every lock.
class pending_stops {
 public:
  pending_stops() = default;
  pending_stops(const pending_stops&) = delete;
  pending_stops& operator=(const pending_stops&) = delete;
  ~pending_stops() {
    for (std::stop_source& source : sources_) source.request_stop();
  }

  void add(const std::stop_source& source) { sources_.push_back(source); }

 private:
  std::vector<std::stop_source> sources_;
};

/// Calls that could have parked, but didn't, which a fiber may make before it has to yield.
inline constexpr std::int32_t turn_budget = 128;

/// A fiber that has started. The record lies at the top of its stack, and the two run one job after another.
/// A plain thread has a record too, with no host, so that it can wait in the same way.
struct fiber : runnable, timer {
  constexpr fiber() noexcept : runnable(true) {}

  /// Makes the interruptible waits fail from now on; the first reason sticks. The caller holds a lock that keeps the
  /// job from ending.
  void cancel(std::errc reason, wakeups& woken, pending_stops& stops) noexcept;
  /// Wakes the fiber, if it waits, to look at its deadline again.
  void poke(wakeups& woken) noexcept {
    if (word.poke()) woken.add(*this);
  }

  /// For the fiber itself.
  fiber_extras& need_extras();
  void adopt_extras(std::unique_ptr<fiber_extras> made) noexcept;
  /// Runs users' destructors, which may wait.
  void destroy_locals() const noexcept {
    if (extras) extras->locals.clear();
  }
  /// The locals are gone by now.
  void drop_extras() noexcept;

  // Others read these while the fiber waits. It changes them only while it runs.
  wait_word word;
  worker* host = nullptr;          // where it runs or last ran
  std::uint32_t pins = 0;          // while not zero, it runs only on `host`
  std::uint32_t thread_locks = 0;  // that it holds, as weft::hook counts them. Under one it never switches
  context machine;

  // Only the fiber itself uses these.
  std::int32_t budget = turn_budget;
  std::uint32_t unhooked = 0;            // `unhooked` scopes and signal handlers that it is in
  interrupt_scope* scope = nullptr;      // its innermost deadline or shield
  shared_deadline* inherited = nullptr;  // the deadline that it was spawned under
  supervisor* parent = nullptr;          // whose handle waits for it
  job* work = nullptr;
  quick_random luck;
  int drained_socket = -1, answered_socket = -1;  // only hints, for weft::hook

  atomic<std::errc> cancelled{};
  atomic<const char*> waiting_for{nullptr};
  atomic<const void*> waiting_on{nullptr};
  atomic<std::uint64_t> id{0};  // zero between jobs, and on a plain thread

  mutable spin_lock extras_lock;  // the fiber writes `extras` and its contents under it, and others read under it
  fiber_extras* extras = nullptr;

  list_hook<fiber> hook;  // in its runtime's registry
};

/// The record of whatever is running. Compilers keep a thread-local's address across a switch, so this is the one way
/// to reach it. The record stays right after a switch; its `host` must be read again.
fiber& current_fiber() noexcept;
/// The same for a signal handler: null on a thread that has never used weft.
fiber* current_fiber_if_any() noexcept;
/// The thread-local behind them, which a worker writes at each switch. Null makes this a plain thread again.
fiber*& current_fiber_slot() noexcept;

/// Writes `fiber 7 "name"`. The caller is the fiber, or holds its `extras_lock`.
message& operator<<(message& out, const fiber& named) noexcept;

}  // namespace weft::detail
