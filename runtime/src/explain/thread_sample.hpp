#pragma once

#include <sys/types.h>

#include "runtime/src/stacks/backtrace.hpp"

namespace weft::detail {

/// Where another thread of this process is now. That takes a signal, so for a moment weft borrows SIGURG, which is
/// ignored by default. A thread that can't be sent it without harm gives one frame at most.
backtrace sample_thread(pid_t thread);

void reset_sampling_after_fork() noexcept;

}  // namespace weft::detail
