#include "io/hook/base/real_calls.hpp"
#include "io/hook/descriptors/polling.hpp"

namespace weft::detail {

namespace {

clock::time_point after_milliseconds(int timeout) noexcept {
  return timeout < 0 ? never : to_time_point(std::chrono::milliseconds(timeout));
}

int wait_in_epoll(call_site site, int epoll, epoll_event* events, int room, clock::time_point until,
                  const sigset_t* mask) {
  held_file whole(epoll);
  return poll_until(site, whole, {events, 0}, until, mask, [&] {
    const int count = real::epoll_wait(whole.use(), events, room, 0);
    // With no time to wait, epoll_pwait lets no signal in, but ppoll does.
    return count == 0 && mask ? real::ppoll(nullptr, 0, &at_once, mask) : count;
  });
}

// glibc declares the set write-only, which it is not.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

int poll_for(call_site site, pollfd* set, nfds_t size, int timeout) {
  if (!is_hooked() || timeout == 0) return real::poll(set, size, timeout);
  return poll_until(site, std::span(set, size), {set, size * sizeof *set}, after_milliseconds(timeout), nullptr,
                    [&] { return real::poll(set, size, 0); });
}

int poll_through(call_site site, pollfd* set, nfds_t size, const timespec* timeout, const sigset_t* mask) {
  if (!polling_may_wait(timeout)) return real::ppoll(set, size, timeout, mask);
  return poll_until(site, std::span(set, size), {set, size * sizeof *set}, polling_limit(timeout), mask,
                    [&] { return real::ppoll(set, size, &at_once, mask); });
}

// glibc has had it only since 2.35. Its wrapper is a cancellation point, which the bare system call is not.
int libcs_epoll_pwait2(int epoll, epoll_event* events, int room, const timespec* timeout, const sigset_t* mask) {
  static const auto wrapper = reinterpret_cast<decltype(&libcs_epoll_pwait2)>(dlsym(RTLD_NEXT, "epoll_pwait2"));
  if (wrapper) return wrapper(epoll, events, room, timeout, mask);
  return static_cast<int>(syscall(SYS_epoll_pwait2, epoll, events, room, timeout, mask, NSIG / 8));
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int poll(pollfd* set, nfds_t size, int timeout) { return poll_for(WEFT_SITE, set, size, timeout); }

WEFT_HOOK int __poll_chk(pollfd* set, nfds_t size, int timeout, size_t room) {
  require_room(size, room / sizeof *set);
  return poll_for(WEFT_SITE, set, size, timeout);
}

WEFT_HOOK int ppoll(pollfd* set, nfds_t size, const timespec* timeout, const sigset_t* mask) {
  return poll_through(WEFT_SITE, set, size, timeout, mask);
}

WEFT_HOOK int __ppoll_chk(pollfd* set, nfds_t size, const timespec* timeout, const sigset_t* mask, size_t room) {
  require_room(size, room / sizeof *set);
  return poll_through(WEFT_SITE, set, size, timeout, mask);
}

#pragma GCC diagnostic pop

WEFT_HOOK int epoll_wait(int epoll, epoll_event* events, int room, int timeout) {
  if (!is_hooked() || timeout == 0) return real::epoll_wait(epoll, events, room, timeout);
  return wait_in_epoll(WEFT_SITE, epoll, events, room, after_milliseconds(timeout), nullptr);
}

WEFT_HOOK int epoll_pwait(int epoll, epoll_event* events, int room, int timeout, const sigset_t* mask) {
  if (!is_hooked() || timeout == 0) return real::epoll_pwait(epoll, events, room, timeout, mask);
  return wait_in_epoll(WEFT_SITE, epoll, events, room, after_milliseconds(timeout), mask);
}

WEFT_HOOK int epoll_pwait2(int epoll, epoll_event* events, int room, const timespec* timeout, const sigset_t* mask) {
  if (polling_may_wait(timeout)) return wait_in_epoll(WEFT_SITE, epoll, events, room, polling_limit(timeout), mask);
  return libcs_epoll_pwait2(epoll, events, room, timeout, mask);
}
