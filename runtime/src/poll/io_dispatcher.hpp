#pragma once

#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/poll/poller.hpp"

namespace weft::detail {

/// A dispatcher with its epoll. Every worker has this kind.
class io_dispatcher : public dispatcher {
 public:
  using dispatcher::dispatcher;

  poller& events() noexcept { return poller_; }

  // What other threads may do to a worker's epoll.

  /// For a worker that is stuck: makes its batch of socket calls, and polls its sockets.
  friend void do_io_for(worker_handle& stuck, wakeups& woken) noexcept;
  friend long wake_at_end_of(worker_handle& sleeper, pid_t thread) noexcept;

 private:
  poller poller_{shared_, wakeup_};
};

inline void do_io_for(worker_handle& stuck, wakeups& woken) noexcept {
  poller& events = static_cast<io_dispatcher&>(stuck).poller_;
  events.calls().make_for_stuck_owner(woken);
  events.poll_for_owner(woken);
}

inline long wake_at_end_of(worker_handle& sleeper, pid_t thread) noexcept {
  return static_cast<io_dispatcher&>(sleeper).poller_.wake_at_end_of(thread);
}

/// For code that runs on a worker. It is out of date after a switch.
inline poller& this_poller() noexcept { return static_cast<io_dispatcher&>(this_dispatcher()).events(); }

}  // namespace weft::detail
