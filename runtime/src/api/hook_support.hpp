// All that weft::hook may ask of the runtime. Each `fiber` is the calling one, which is no plain thread.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/src/base/backoff.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/settings/cpu_claims.hpp"
#include "runtime/src/settings/library_names.hpp"

namespace weft::detail {

/// Settings of the fiber's runtime.
bool is_hook_enabled(const fiber& self) noexcept;
std::string_view unhooked_libraries(const fiber& self) noexcept;
bool is_simulated(const fiber& self) noexcept;

// These four also take a plain thread's record.

/// How many thread locks it holds. Under one it never yields, and it parks only pinned.
inline std::uint32_t& thread_locks_of(fiber& self) noexcept { return fields_of(self).thread_locks; }
/// Counts the `unhooked` scopes and signal handlers that it is in.
inline std::uint32_t& unhooked_count_of(fiber& self) noexcept { return fields_of(self).unhooked; }
inline bool is_unhooked(const fiber& self) noexcept { return fields_of(self).unhooked != 0; }
/// The stack that it is running on.
inline stack current_stack_of(const fiber& self) noexcept { return fields_of(self).machine.memory; }

inline socket_hints& socket_hints_of(fiber& self) noexcept { return fields_of(self).hints; }

/// Whether other fibers of its worker are parked under thread locks.
bool shares_thread_with_lock_holders(const fiber& self) noexcept;

/// For a call that would have parked, but has to block the thread.
void count_blocked_call(const fiber& self) noexcept;

/// While it lives, a report of a hang says that the fiber blocks its thread in `name`, called from `caller`.
class blocked_call {
 public:
  blocked_call(fiber& self, const char* name, const void* caller) noexcept : self_(self) {
    fields_of(self).waiting_on.store(caller, relaxed);
    fields_of(self).describe_wait.store(nullptr, relaxed);
    fields_of(self).waiting_for.store(name, release);
  }
  blocked_call(const blocked_call&) = delete;
  blocked_call& operator=(const blocked_call&) = delete;
  ~blocked_call() { fields_of(self_).waiting_for.store(nullptr, relaxed); }

 private:
  fiber& self_;
};

/// While it lives, a pinned fiber waits in a hooked call. A worker that has many of those sends new fibers elsewhere.
class hooked_wait {
 public:
  explicit hooked_wait(const fiber& self) noexcept;
  hooked_wait(const hooked_wait&) = delete;
  hooked_wait& operator=(const hooked_wait&) = delete;
  ~hooked_wait();

 private:
  const fiber& self_;
};

/// Runs `task` on a thread that does nothing else meanwhile. These two throw std::system_error or std::bad_alloc.
void start_on_cached_thread(const fiber& self, std::function<void()> task);
/// The thread takes no signal and never ends. It counts as asleep, so it may end only waits that are marked `outside`.
void start_background_thread(const char* name, void (*body)());

}  // namespace weft::detail
