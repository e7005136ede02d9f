#include <weft/readiness.hpp>

#include "runtime/src/base/sanitizers.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

namespace {

// A fiber that wants to read usually has to wait, and arming the descriptor finds it ready too, so that one doesn't
// look first.
result<void> wait_for_events(int fd, short events, const char* action) noexcept {
  const watched_descriptor watched(fd, events);
  const fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  if (fd < 0) return std::errc::bad_file_descriptor;
  short ready = is_on_worker(self) && events == POLLIN ? short{0} : ready_events(fd, events);
  while (ready == 0) {
    const result<short> known = await_events(watched, action);
    if (!known && known.error() == std::errc::bad_file_descriptor) return known.error();
    // After an interrupt too, since it may have been ready all along.
    ready = known && *known != 0 ? *known : ready_events(fd, events);
    if (!known && ready == 0) return known.error();
  }
  if (ready & POLLNVAL) return std::errc::bad_file_descriptor;
  tell_tsan_of_socket_read();
  return {};
}

}  // namespace

result<void> wait_readable(int fd) noexcept { return wait_for_events(fd, POLLIN, "wait_readable"); }

result<void> wait_writable(int fd) noexcept { return wait_for_events(fd, POLLOUT, "wait_writable"); }

}  // namespace weft
