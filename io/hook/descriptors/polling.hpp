// The loop under poll, select and epoll_wait.
#pragma once

#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_call.hpp"

namespace weft::detail {

inline constexpr timespec at_once{};

/// Null is for ever. libc refuses a time that isn't valid, and doesn't wait for none.
inline bool polling_may_wait(const timespec* timeout) noexcept {
  return is_hooked() &&
         (!timeout || (is_readable(timeout) && is_valid(*timeout) && (timeout->tv_sec > 0 || timeout->tv_nsec > 0)));
}

inline clock::time_point polling_limit(const timespec* timeout) noexcept {
  return timeout ? time_after(*timeout) : never;
}

/// `look()` is libc's call with no time to wait, under `mask`. It alone decides the result. `watched` is a span of
/// pollfd, or a held_file. `buffer` is where the caller gets the result.
int poll_until(call_site site, auto&& watched, iovec buffer, clock::time_point until, const sigset_t* mask, auto look) {
  hooked_call call(site, {&buffer, 1});
  long outcome = outcome_of(look());
  if (outcome == 0 && mask) call.listen_through(*mask);
  while (outcome == 0 && (outcome = call.await(watched, until)) == 0) outcome = outcome_of(look());
  call.share_worker([] { return true; });
  return static_cast<int>(call.finish(outcome == -EAGAIN ? 0 : outcome));
}

}  // namespace weft::detail
