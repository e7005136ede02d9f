// All that weft::hook may ask of the runtime. Each `fiber` is the calling one, which is no plain thread.
#pragma once

#include <functional>
#include <string_view>
#include <weft/pin.hpp>

#include "runtime/src/base/backoff.hpp"
#include "runtime/src/base/process_state.hpp"
#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/fiber/module_judge.hpp"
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

/// While it lives, the fiber waits in a hooked call, and is pinned unless a rescue moves it. A worker that has many
/// such waits sends new fibers elsewhere.
class hooked_wait {
 public:
  explicit hooked_wait(fiber& self) noexcept;
  hooked_wait(const hooked_wait&) = delete;
  hooked_wait& operator=(const hooked_wait&) = delete;
  ~hooked_wait();

  bool was_moved() const noexcept { return fields_of(self_).hooked_call == call_stage::moved; }

 private:
  fiber& self_;
  const call_stage outer_;
  const pin on_this_thread_;
};

/// For a fiber on a worker that has changed its thread's signal mask. Each mask has a bit for each signal.
void note_signal_mask(fiber& self, std::uint64_t before, std::uint64_t after) noexcept;
/// While it lives, the fiber stays on its thread, and these signals stay blocked there also while other fibers run.
class awaited_signals {
 public:
  awaited_signals(fiber& self, std::uint64_t blocked) noexcept;
  awaited_signals(const awaited_signals&) = delete;
  awaited_signals& operator=(const awaited_signals&) = delete;
  ~awaited_signals();

 private:
  fiber& self_;
  const pin on_this_thread_;
  std::uint64_t added_ = 0;
};
/// Its hooked calls then don't move. It takes any record, and may run before a sanitizer has started.
[[gnu::always_inline]] inline void note_question_for_thread(fiber& self) noexcept {
  fields_of(self).ties |= fiber_fields::asked_for_thread;
}

/// Whether a fiber on a worker may block its thread by choice. It may not once the spares are used up.
bool may_keep_thread(const fiber& self) noexcept;
/// Whether fibers are ready that nobody has taken from its worker.
bool holds_up_fibers(const fiber& self) noexcept;

/// Runs `task` on a thread that does nothing else meanwhile. These two throw std::system_error or std::bad_alloc.
void start_on_cached_thread(const fiber& self, std::function<void()> task);
/// The thread takes no signal and never ends. It counts as asleep, so it may end only waits that are marked `outside`.
void start_background_thread(const char* name, void (*body)());

}  // namespace weft::detail
