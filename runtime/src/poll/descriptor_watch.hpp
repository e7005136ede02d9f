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

struct watch_terms {
  const char* action;
  clock::time_point until = never;
  bool can_interrupt = true;
};

/// Success means only that it is worth looking again, or that the time has come. It doesn't wait if one is ready
/// already. It fails with std::errc::bad_file_descriptor if an owned descriptor has been closed.
result<void> await_any(std::span<const watched_descriptor> set, const watch_terms& terms) noexcept;

/// What poll(2) says of one descriptor now.
short ready_events(int fd, short events) noexcept;

}  // namespace weft::detail
