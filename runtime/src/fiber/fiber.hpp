#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <stop_token>
#include <string>
#include <system_error>
#include <weft/deadline.hpp>
#include <weft/detail/inheritance.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/base/message.hpp"
#include "runtime/src/base/quick_random.hpp"
#include "runtime/src/base/time_horizon.hpp"
#include "runtime/src/fiber/current_fiber.hpp"
#include "runtime/src/fiber/local_values.hpp"
#include "runtime/src/fiber/timer_heap.hpp"
#include "runtime/src/fiber/trim_state.hpp"
#include "runtime/src/fiber/wait_reason.hpp"
#include "runtime/src/fiber/wait_word.hpp"
#include "runtime/src/stacks/context.hpp"

namespace weft::detail {

class dispatcher;
class supervisor;

/// What few fibers need, kept out of the record so that the others don't pay for it.
struct fiber_extras {
  std::string name;
  std::stop_source stop{std::nostopstate};
  std::forward_list<std::stop_source> unrequested_stop;      // a copy, which a cancel takes, so that it needs no memory
  local_values locals;                                       // only the fiber itself uses these
  std::shared_ptr<atomic<std::uint64_t>> watched_interrupt;  // a copy of `latest_interrupt`, which may outlive it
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

  bool empty() const noexcept { return sources_.empty(); }
  void take(pending_stops& others) noexcept { take(others.sources_); }
  void take(std::forward_list<std::stop_source>& more) noexcept {
    sources_.splice_after(sources_.before_begin(), more);
  }

 private:
  std::forward_list<std::stop_source> sources_;
};

/// Who last woke a fiber, and when, while a trace is recorded.
struct wake_note {
  clock::time_point when = never;
  std::uint32_t track = 0;
  bool by_fiber = false;
};

/// Calls that could have parked, but didn't, which a fiber may make before it reads the clock to see
/// whether its time slice is over.
inline constexpr std::int32_t turn_budget = 128;

/// A fiber that has started. The record lies at the top of its stack, and the two run one job after another.
/// A plain thread has a record too, with no host, so that it can wait in the same way. So has a fiber on its own
/// thread.
struct fiber : resumable, timer {
  /// Makes the interruptible waits fail from now on; the first reason sticks. The caller holds a lock that keeps the
  /// job from ending.
  void cancel(std::errc reason, wakeups& woken, pending_stops& stops) noexcept;
  /// Wakes the fiber, if it waits, to look at its deadline again.
  void poke(wakeups& woken) noexcept {
    if (word.poke()) woken.add(*this);
  }

  /// Takes one call off the budget. Returns false if none is left.
  bool spend_budget() noexcept {
    const std::int32_t left = budget.load(relaxed) - 1;
    if (left >= 0) budget.store(left, relaxed);
    return left >= 0;
  }

  /// What a lock remembers of its holder: a fiber's id, or a plain thread's address with `thread_mark`.
  std::uint64_t identity() const noexcept { return id_or_mark.load(relaxed); }
  static constexpr std::uint64_t thread_mark = 1ULL << 63;
  /// Zero between jobs, and on a plain thread.
  std::uint64_t id() const noexcept {
    const std::uint64_t own = identity();
    return own & thread_mark ? 0 : own;
  }

  /// Whether it waits, has switched out, and is owed no wake-up.
  bool is_parked() const noexcept { return word.is_asleep() && machine.is_saved(); }

  /// For a record in a runtime's registry. Unlike `host`, it may be read while the fiber runs.
  bool has_own_thread() const noexcept { return stack_size == 0; }

  /// For the fiber itself.
  fiber_extras& need_extras();
  void adopt_extras(std::unique_ptr<fiber_extras> made) noexcept;
  /// Runs users' destructors, which may wait.
  void destroy_locals() noexcept {
    if (extras) extras->locals.clear();
    if (inherited_values) [[unlikely]] {
      inherit({});
      if (extras) extras->locals.clear();
    }
  }
  /// Returns the values that it had.
  inheritance inherit(inheritance values) noexcept {
    return inheritance(std::exchange(inherited_values, values.give_up()));
  }
  /// The locals are gone by now.
  void drop_extras() noexcept;

  trim_state trim;
  std::uint8_t registry_shard = 0;

  // Others read these while the fiber waits. It changes them only while it runs.
  wait_word word;
  dispatcher* host = nullptr;      // where it runs or last ran
  std::uint32_t pins = 0;          // while not zero, it runs only on `host`
  std::uint32_t thread_locks = 0;  // that it holds, as weft::hook counts them. Under one it never yields
  context machine;

  // The watcher sets it to zero. That store is lost only to a fiber whose calls are so frequent that it isn't needed.
  atomic<std::int32_t> budget{turn_budget};

  // Only the fiber itself uses these.
  std::uint32_t unhooked = 0;                         // `unhooked` scopes and signal handlers that it is in
  std::uint32_t refused_sleeps = 0;                   // in a row
  interrupt_scope* scope = nullptr;                   // its innermost deadline or shield
  shared_deadline* inherited = nullptr;               // the deadline that it was spawned under
  mutable time_horizon horizon;                       // for those two
  const inherited_table* inherited_values = nullptr;  // it owns one share
  job* work = nullptr;
  quick_random random;
  int drained_socket = -1, answered_socket = -1;  // only hints, for weft::hook

  atomic<std::errc> cancelled{};
  atomic<const char*> waiting_for{nullptr};  // these three are its wait_reason, or the first two its blocked_call
  atomic<const void*> waiting_on{nullptr};
  atomic<wait_describer> describe_wait{nullptr};
  atomic<std::uint64_t> id_or_mark{0};
  atomic<const void*> origin{nullptr};  // the code that spawned it
  atomic<supervisor*> parent{nullptr};  // whose handle waits for it

  mutable spin_lock extras_lock;  // the fiber writes `extras` and its contents under it, and others read under it
  fiber_extras* extras = nullptr;

  list_hook<fiber> hook;       // in its runtime's registry
  std::size_t stack_size = 0;  // of its own stack, also while it is on a generator's
  wake_note last_wake;
  mutable std::uint64_t latest_interrupt = 0, interrupted_identity = 0;  // wait/interrupts.hpp explains these
};

/// Null on a plain thread. It is out of date after a switch.
inline dispatcher* current_dispatcher() noexcept {
  const fiber* running = current_fiber_if_any();
  return running ? running->host : nullptr;
}

/// Writes `fiber 7 "name"`. The caller is the fiber, or holds its `extras_lock`.
message& operator<<(message& out, const fiber& named) noexcept;

}  // namespace weft::detail
