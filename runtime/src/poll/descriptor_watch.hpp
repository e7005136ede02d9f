// Waits for any of several descriptors, whether weft owns them or not.
//
// One that weft doesn't own can be closed unseen, so nothing is kept about it: each wait arms it, one-shot, in the
// waiter's own epoll, for whatever anyone has wanted of that number since its last event. Any event wakes all who wait
// on the number, and those who still have to wait arm it again.
#pragma once

#include <poll.h>

#include <span>
#include <weft/clock.hpp>
#include <weft/result.hpp>

#include "runtime/src/poll/descriptor.hpp"

namespace weft::detail {

struct watched_descriptor {
  watched_descriptor() = default;
  /// Looks the number up, so make it before the call that would have had to wait.
  watched_descriptor(int number, short interest) noexcept
      : fd(number), events(interest), key(descriptor::key_of(number)) {}
  watched_descriptor(descriptor_key owned, direction way) noexcept
      : fd(number_of(owned)), events(way == direction::in ? POLLIN : POLLOUT), key(owned) {}

  int fd = -1;             // a negative one is left out
  short events = 0;        // as poll(2) takes them
  descriptor_key key = 0;  // zero unless weft owns it
};

/// The number of a file that weft::hook may move to another number at any time.
class moving_number {
 public:
  /// Returns whether the file is still where the wait looks for it. A later move nudges `wakeup_fd`, unless that is -1.
  virtual bool listen(int wakeup_fd) noexcept = 0;

 protected:
  ~moving_number() = default;
};

struct watch_terms {
  const char* action;
  clock::time_point until = never;
  bool can_interrupt = true;
  moving_number* moving = nullptr;
};

/// Success means only that it is worth looking again, or that the time has come. It doesn't wait if one is ready
/// already. It fails with std::errc::bad_file_descriptor if an owned descriptor has been closed.
result<void> await_any(std::span<const watched_descriptor> set, const watch_terms& terms) noexcept;

/// The same for one descriptor. It gives what poll(2) would have said at some moment of the wait, or zero if that isn't
/// known. A fiber makes one system call at most, once its worker's epoll knows the descriptor.
result<short> await_events(const watched_descriptor& one, const char* action) noexcept;

class waiter;

/// The rest of a select, which waits at the same time.
class other_lists {
 public:
  virtual wait_reason reason() const noexcept = 0;
  virtual std::span<wait_seat* const> seats() const noexcept = 0;
  /// Called with every seat's lock held. True means that there is no need to wait.
  virtual bool try_under_locks() = 0;
  virtual void after(const waiter& wait) noexcept = 0;

 protected:
  ~other_lists() = default;
};

/// As await_any(). It throws std::bad_alloc, and what `others` throws.
result<void> await_any_beside(other_lists& others, std::span<const watched_descriptor> set, clock::time_point until);

/// Makes all who wait on the number look again.
void wake_waiters_on(int fd) noexcept;

/// Closes a descriptor that weft owns. weft::hook sets a closer, because its calls may be under way on the number.
void close_owned(int fd) noexcept;
void set_closer_of_owned(void (*closer)(int fd) noexcept) noexcept;

/// Asks poll(2), without waiting. Returns zero or minus the error.
long poll_now(std::span<pollfd> set) noexcept;
/// What it says of one descriptor.
short ready_events(int fd, short events) noexcept;

}  // namespace weft::detail
