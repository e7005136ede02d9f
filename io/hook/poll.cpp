#include "io/hook/polling.hpp"
#include "io/hook/real_calls.hpp"

namespace weft::detail {

namespace {

clock::time_point after_milliseconds(int timeout) noexcept {
  return timeout < 0 ? never : to_time_point(std::chrono::milliseconds(timeout));
}

int wait_in_epoll(int epoll, epoll_event* events, int room, clock::time_point until, const sigset_t* mask) {
  const pollfd whole{epoll, POLLIN, 0};
  return poll_until("epoll_wait", {&whole, 1}, until, mask, [&] {
    const int count = real::epoll_wait(epoll, events, room, 0);
    // With no time to wait, epoll_pwait lets no signal in, but ppoll does.
    return count == 0 && mask ? real::ppoll(nullptr, 0, &at_once, mask) : count;
  });
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

// glibc declares the set write-only, which it is not.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

WEFT_HOOK int poll(pollfd* set, nfds_t size, int timeout) {
  if (!is_hooked() || timeout == 0) return real::poll(set, size, timeout);
  return poll_until("poll", {set, size}, after_milliseconds(timeout), nullptr,
                    [&] { return real::poll(set, size, 0); });
}

WEFT_HOOK int ppoll(pollfd* set, nfds_t size, const timespec* timeout, const sigset_t* mask) {
  if (!polling_may_wait(timeout)) return real::ppoll(set, size, timeout, mask);
  return poll_until("ppoll", {set, size}, polling_limit(timeout), mask,
                    [&] { return real::ppoll(set, size, &at_once, mask); });
}

#pragma GCC diagnostic pop

WEFT_HOOK int epoll_wait(int epoll, epoll_event* events, int room, int timeout) {
  if (!is_hooked() || timeout == 0) return real::epoll_wait(epoll, events, room, timeout);
  return wait_in_epoll(epoll, events, room, after_milliseconds(timeout), nullptr);
}

WEFT_HOOK int epoll_pwait(int epoll, epoll_event* events, int room, int timeout, const sigset_t* mask) {
  if (!is_hooked() || timeout == 0) return real::epoll_pwait(epoll, events, room, timeout, mask);
  return wait_in_epoll(epoll, events, room, after_milliseconds(timeout), mask);
}

// glibc has had it only since 2.35, so there may be no real call to find.
WEFT_HOOK int epoll_pwait2(int epoll, epoll_event* events, int room, const timespec* timeout, const sigset_t* mask) {
  if (polling_may_wait(timeout)) return wait_in_epoll(epoll, events, room, polling_limit(timeout), mask);
  return static_cast<int>(syscall(SYS_epoll_pwait2, epoll, events, room, timeout, mask, NSIG / 8));
}
