// accept has no way not to block but O_NONBLOCK, and polling first would race with other acceptors. So a listener that
// a fiber accepts from gets that flag for good, and accept, fcntl and ioctl hide it, on every thread.
//
// O_APPEND, which means nothing to a socket, marks the flag as weft's. The kernel keeps the two together, so the mark
// follows a duplicate, a fork and an exec, and goes with the last close, none of which weft would see.
#include <cstdarg>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/signals.hpp"
#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_call.hpp"
#include "io/hook/threads/file_locks.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/base/clock.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"

namespace weft::detail {

namespace {

constexpr int hidden_flags = O_NONBLOCK | O_APPEND;

bool is_listening(int fd) noexcept { return int_option(fd, SOL_SOCKET, SO_ACCEPTCONN) == 1; }

bool has_hidden_flags(int fd, long flags) noexcept {
  return flags >= 0 && (flags & hidden_flags) == hidden_flags && is_listening(fd);
}

/// Returns whether the user takes `fd` for a blocking listener, and sees to it that it is not.
bool hide_nonblocking(int fd) noexcept {
  const long flags = flags_of(fd);
  if (flags < 0 || flags & O_NONBLOCK) return has_hidden_flags(fd, flags);
  return is_listening(fd) && system_call(SYS_fcntl, fd, F_SETFL, flags | hidden_flags) == 0;
}

// A Unix listener that was shut down says so only to a call that blocks.
bool was_shut_down(int fd) noexcept { return ready_events(fd, POLLRDHUP) & POLLRDHUP; }

int accept_on_fiber(call_site site, int fd, auto attempt) {
  hooked_call call(site);
  for (std::optional<clock::time_point> until;;) {
    const bool blocks = hide_nonblocking(fd);
    long outcome = outcome_of(attempt());
    if (outcome == -EAGAIN && blocks && until && was_shut_down(fd)) outcome = -EINVAL;
    if (outcome == -EAGAIN && blocks) {
      if (!until) until = socket_time_limit(fd, SO_RCVTIMEO).value_or(never);
      if ((outcome = call.await(fd, POLLIN, *until)) == 0) continue;
    }
    call.share_worker([&] { return blocks; });
    return static_cast<int>(call.finish(outcome));
  }
}

int accept_on_thread(int fd, auto attempt) {
  const int callers_errno = errno;
  for (std::optional<clock::time_point> until;; errno = callers_errno) {
    if (const int accepted = attempt(); accepted >= 0 || errno != EAGAIN) return accepted;
    if (!has_hidden_flags(fd, flags_of(fd))) return -1;
    if (until && was_shut_down(fd)) return errno = EINVAL, -1;
    if (!until) until = socket_time_limit(fd, SO_RCVTIMEO).value_or(never);
    pollfd listener{fd, POLLIN, 0};
    const timespec span = to_timespec(time_until(*until));
    const int ready = real::ppoll(&listener, 1, *until == never ? nullptr : &span, nullptr);
    if (ready == 0) return errno = EAGAIN, -1;
    if (ready < 0 && (errno != EINTR || *until != never || !last_handler_restarts_calls())) return -1;
  }
}

int accept_anywhere(call_site site, int fd, auto attempt) {
  return is_hooked() ? accept_on_fiber(site, fd, attempt) : accept_on_thread(fd, attempt);
}

int control_descriptor(call_site site, int fd, int command, long argument) {
  if (waits_for_file_lock(command)) return lock_file_range(site, fd, command, argument);
  if (command == F_SETFL && !(argument & O_NONBLOCK) && has_hidden_flags(fd, flags_of(fd))) argument |= hidden_flags;
  const int outcome = real::fcntl(fd, command, argument);
  return command == F_GETFL && has_hidden_flags(fd, outcome) ? outcome & ~hidden_flags : outcome;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int accept(int fd, sockaddr* peer, socklen_t* size) {
  return accept_anywhere(WEFT_SITE, fd, [&] { return real::accept(fd, peer, size); });
}

WEFT_HOOK int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
  return accept_anywhere(WEFT_SITE, fd, [&] { return real::accept4(fd, peer, size, flags); });
}

// As glibc does, these take a word for an argument, whether or not there is one.
#define WEFT_FCNTL_HOOK(name)                                    \
  WEFT_HOOK int name(int fd, int command, ...) {                 \
    va_list rest;                                                \
    va_start(rest, command);                                     \
    const long argument = va_arg(rest, long);                    \
    va_end(rest);                                                \
    return control_descriptor(WEFT_SITE, fd, command, argument); \
  }

WEFT_FCNTL_HOOK(fcntl)
WEFT_FCNTL_HOOK(fcntl64)

WEFT_HOOK int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);

  const long flags = request == FIONBIO && argument ? flags_of(fd) : -1;
  if (!has_hidden_flags(fd, flags) || !is_readable(static_cast<int*>(argument)))
    return real::ioctl(fd, request, argument);
  return *static_cast<int*>(argument) ? real::fcntl(fd, F_SETFL, flags & ~O_APPEND) : 0;
}
