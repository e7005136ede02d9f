// What weft asks of the kernel's own scheduler.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <chrono>
#include <optional>

namespace weft::detail {

/// For a thread that wakes often and briefly beside others that compute. From Linux 6.12 it then gets a CPU sooner,
/// though no more of it. What it starts inherits this. Reset-on-fork would prevent that, but a thread without
/// privileges can't clear that flag, and every later change of its policy would then fail.
void ask_for_short_kernel_slices() noexcept;

std::chrono::nanoseconds cpu_time_of(pthread_t thread) noexcept;

/// Whether a process that this thread started is still there. One that has set PR_SET_PDEATHSIG would die with the
/// thread, so such a thread doesn't retire.
bool has_child_processes() noexcept;

/// Whether that thread of this process has a CPU or waits for one. Nothing if /proc doesn't say.
std::optional<bool> is_runnable(pid_t thread) noexcept;

}  // namespace weft::detail
