// accept has no way not to block but O_NONBLOCK, and polling first would race with other acceptors. So a listener that
// a fiber accepts from gets that flag for good, and accept, fcntl and ioctl hide it, on every thread.
//
// O_APPEND, which means nothing to a socket, marks the flag as weft's. The kernel keeps the two together, so the mark
// follows a duplicate, a fork and an exec, and goes with the last close, none of which weft would see.
#include <array>
#include <cstdarg>
#include <memory>
#include <new>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/signals.hpp"
#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_call.hpp"
#include "io/hook/threads/file_locks.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/base/clock.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"

// glibc exports these, and its header has only their buffer.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*), void* argument) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int runs_routine) noexcept;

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
  held_file listener(fd);
  for (std::optional<clock::time_point> until;;) {
    const bool blocks = hide_nonblocking(listener.use());
    long outcome = outcome_of(attempt(listener.use()));
    if (outcome == -EAGAIN && blocks && until && was_shut_down(listener.use())) outcome = -EINVAL;
    if (outcome == -EAGAIN && blocks) {
      if (!until) until = socket_time_limit(listener.use(), SO_RCVTIMEO).value_or(never);
      if ((outcome = call.await(listener, *until)) == 0) continue;
    }
    call.share_worker([&] { return blocks; });
    return static_cast<int>(call.finish(outcome));
  }
}

/// A thread's wait for a connection. Programs end those from a signal handler with siglongjmp, which runs no destructor
/// but does run glibc's older kind of clean-up. The state is on the heap, so that a jump which misses that only leaks.
class accepting_thread {
 public:
  explicit accepting_thread(int fd) noexcept : state_(new(std::nothrow) state{.listener = held_file(fd)}) {
    _pthread_cleanup_push(&clean_up_, [](void* self) { static_cast<accepting_thread*>(self)->state_.reset(); }, this);
  }
  accepting_thread(const accepting_thread&) = delete;
  accepting_thread& operator=(const accepting_thread&) = delete;
  ~accepting_thread() { _pthread_cleanup_pop(&clean_up_, 0); }

  bool has_memory() const noexcept { return state_ != nullptr; }
  held_file& listener() const noexcept { return state_->listener; }

  /// Returns as ppoll does, and is a cancellation point as that is.
  int await(clock::time_point until) const {
    scoped_fd& wakeup_fd = state_->wakeup_fd;
    wakeup_fd.reset(open_eventfd());
    std::array<pollfd, 2> set{{{listener().number_for_wait(), POLLIN, 0}, {wakeup_fd.get(), POLLIN, 0}}};
    const timespec span = to_timespec(time_until(until));
    const bool must_wait = listener().listen(wakeup_fd.get()) && set[0].fd >= 0;
    const int ready = must_wait ? real::ppoll(set.data(), set.size(), until == never ? nullptr : &span, nullptr) : 1;
    // The connection may need its number.
    listener().listen(-1);
    wakeup_fd.close();
    return ready;
  }

 private:
  struct state {
    scoped_fd wakeup_fd{-1};  // it outlives the listener, which may ring it
    held_file listener;
  };

  std::unique_ptr<state> state_;
  _pthread_cleanup_buffer clean_up_{};
};

int accept_on_thread(int fd, auto attempt) {
  const int callers_errno = errno;
  if (const int accepted = attempt(fd); accepted >= 0 || errno != EAGAIN) return accepted;
  if (!has_hidden_flags(fd, flags_of(fd))) return -1;
  accepting_thread self(fd);
  if (!self.has_memory()) return errno = ENOMEM, -1;
  held_file& listener = self.listener();
  for (const clock::time_point until = socket_time_limit(fd, SO_RCVTIMEO).value_or(never);;) {
    const int ready = self.await(until);
    if (ready == 0) return errno = EAGAIN, -1;
    if (ready < 0 && (errno != EINTR || until != never || !last_handler_restarts_calls())) return -1;
    errno = callers_errno;
    if (const int accepted = attempt(listener.use()); accepted >= 0 || errno != EAGAIN) return accepted;
    if (was_shut_down(listener.use())) return errno = EINVAL, -1;
    if (const auto number = listener.use(); !has_hidden_flags(number, flags_of(number))) return -1;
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
  return accept_anywhere(WEFT_SITE, fd, [&](int listener) { return real::accept(listener, peer, size); });
}

WEFT_HOOK int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
  return accept_anywhere(WEFT_SITE, fd, [&](int listener) { return real::accept4(listener, peer, size, flags); });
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
