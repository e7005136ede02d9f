#include <weft/readiness.hpp>

#include "runtime/src/base/sanitizers.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"
#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

namespace {

result<void> wait_for_events(int fd, short events, const char* action) noexcept {
  const std::array watched{watched_descriptor(fd, events)};
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  for (;;) {
    const short ready = ready_events(fd, events);
    if (fd < 0 || ready & POLLNVAL) return std::errc::bad_file_descriptor;
    if (ready) {
      tell_tsan_of_socket_read();
      return {};
    }
    if (const result<void> waited = await_any(watched, {action}); !waited) return waited;
  }
}

}  // namespace

result<void> wait_readable(int fd) noexcept { return wait_for_events(fd, POLLIN, "wait_readable"); }

result<void> wait_writable(int fd) noexcept { return wait_for_events(fd, POLLOUT, "wait_writable"); }

}  // namespace weft
