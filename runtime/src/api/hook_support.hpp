// All that weft::hook may ask of the scheduler. Each takes the calling fiber, which is no plain thread.
#pragma once

namespace weft::detail {

struct fiber;

/// The setting of the fiber's runtime.
bool is_hook_enabled(const fiber& self) noexcept;

/// For a call that would have parked, but has to block the thread.
void count_blocked_call(const fiber& self) noexcept;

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

}  // namespace weft::detail
