// The table of conditions, as condition variables, semaphores and futures use it.
//
// A signal handler may post a semaphore, but it can't wake a fiber: its thread may be in the middle of the scheduler.
// It leaves that to a relay thread, which is started by the first wait that might need it.
#pragma once

#include "io/hook/base/wait_table.hpp"

namespace weft::detail {

/// Returns false if it can't be started.
bool start_signal_relay() noexcept;

/// For a fiber that is about to wait at a condition variable or a future.
wait_end prepare_wait_for_condition() noexcept;

enum class wakes : bool { one, all };
void wake_at(const void* address, wakes how_many) noexcept;

/// The caller has fenced since its change, or has held a lock that the waiter held when it took its place.
inline bool may_have_waiters_at(const void* address) noexcept {
  return table_of_conditions()[address].may_have_waiters();
}

}  // namespace weft::detail
