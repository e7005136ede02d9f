// What belongs to the process and not to one runtime: the default runtime, exit and fork.
#pragma once

namespace weft::detail {

class blocking_pool;
class scheduler;

/// Starts on first use, and is never destroyed.
scheduler& default_scheduler();

/// The same, for plain threads, which shouldn't start workers just to look up a name.
blocking_pool& blocking_pool_of_plain_threads();

/// While it lives on the stack of a thread that runs fibers, a call of exit() on that thread freezes `own` first.
class exit_watch {
 public:
  explicit exit_watch(scheduler& own) noexcept;
  exit_watch(const exit_watch&) = delete;
  exit_watch& operator=(const exit_watch&) = delete;
  ~exit_watch();
};

}  // namespace weft::detail
