// Whether a call that has to wait may park, and what surrounds one that does.
#pragma once

#include <weft/errno.hpp>
#include <weft/pin.hpp>

#include "io/hook/base/call_site.hpp"
#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/openssl_errors.hpp"
#include "io/hook/base/signals.hpp"
#include "io/hook/base/thread_addresses.hpp"
#include "runtime/src/api/hook_support.hpp"

namespace weft::detail {

/// If not, the call is simply libc's. The id is zero on a plain thread and on a worker's own stack.
inline bool is_hooked() noexcept {
  const fiber* self = current_fiber_if_any();
  return self && id_of(*self) != 0 && !is_unhooked(*self) && is_hook_enabled(*self);
}

/// For a call that is hooked. A fiber on its own thread always may, since nothing else runs there.
bool may_park(call_site site) noexcept;

struct kept_errno {
  ~kept_errno() { errno = value; }
  const int value = errno;
};

/// While it lives, other fibers may run on the thread. The fiber stays there, unless a rescue finds that it can move.
/// Either way its callers find `errno` and `h_errno` as they left them.
class parking_scope {
 public:
  parking_scope() = default;
  parking_scope(const parking_scope&) = delete;
  parking_scope& operator=(const parking_scope&) = delete;
  ~parking_scope() {
    if (wait_.was_moved()) [[unlikely]]
      mend_thread_addresses(errno_address_);
    errno = errno_;
    *h_errno_address() = h_errno_;
  }

 private:
  const hooked_wait wait_{current_fiber()};
  const int* const errno_address_ = errno_address();
  const int errno_ = *errno_address_, h_errno_ = *h_errno_address();
  saved_openssl_errors openssl_;
};

/// Gives what `call()` returns, which is libc's own and may block for long.
auto block_thread(call_site site, auto call) {
  if (is_in_signal_handler()) return call();
  if (!is_hooked()) return held_locks::list_during(call);
  count_blocked_call(current_fiber());
  const blocked_call shown(current_fiber(), site.name, site.caller);
  const hook_off plain;  // libc may call a name service's module
  return held_locks::list_during(call);
}

/// For a call that is sure to wait. `libcs_own()` is the call that the program would have had.
auto park_or_block(call_site site, auto park, auto libcs_own) {
  return is_hooked() && may_park(site) ? park() : block_thread(site, libcs_own);
}

}  // namespace weft::detail
