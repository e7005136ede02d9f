// The threads and runtimes of the process that weft knows of, and how many of those threads could still do something.
// The last of them to fall asleep looks for a deadlock, so nothing has to tick.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/cpu.hpp"
#include "runtime/src/explain/diagnostics.hpp"
#include "runtime/src/wait_reason.hpp"

namespace weft::detail::census {

struct known_thread {
  list_hook<known_thread> hook;
  pid_t id = 0;                    // zero unless it is listed
  spin_lock lock;                  // keeps a plain thread from leaving the wait that it shows
  const fiber* waiting = nullptr;  // its record, while it sleeps in a weft wait
  bool is_idle = false;            // that wait is only for more work
};

struct roll {
  /// The low half counts the threads that are awake, and the high half how often one has woken.
  alignas(cache_line) atomic<std::uint64_t> activity{0};
  static constexpr std::uint64_t one_waking = (1ULL << 32) + 1;

  /// Has a worker look again when that thread ends, and no longer at the end of the last. Zero is none. Returns zero
  /// or minus the error.
  long watch_stranger(pid_t thread) noexcept;

  spin_lock lock;  // guards that, and the rest
  linked_list<known_thread> threads;
  linked_list<diagnostics> runtimes;
  std::size_t thread_count = 0;
  bool has_main_thread = false;
  pid_t stranger = 0;  // a thread that isn't listed
};

/// The gdb extension starts here.
extern constinit roll everyone;

/// Lists the caller, as awake, until it ends.
void enlist_this_thread() noexcept;
void enlist(diagnostics& runtime) noexcept;
void delist(diagnostics& runtime) noexcept;
void reset_after_fork() noexcept;

/// Around a sleep in which the caller does nothing for anyone, unless another thread wakes it.
void fall_asleep() noexcept;
void wake_up() noexcept;

/// Shows a plain thread's wait while it lives. If only other code can end the wait, the thread counts as asleep.
class thread_wait {
 public:
  thread_wait(const fiber& self, wait_end ends_by, clock::time_point limit) noexcept;
  thread_wait(const thread_wait&) = delete;
  thread_wait& operator=(const thread_wait&) = delete;
  ~thread_wait();

 private:
  bool is_helpless_;
};

}  // namespace weft::detail::census
