#include <poll.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <weft/errno.hpp>
#include <weft/log.hpp>

#include "runtime/src/base/sigpipe_held_off.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/fiber/hook_off.hpp"

namespace weft {
namespace detail {
namespace {

// One call if it can, so that threads don't mix their lines. A dump may be more than a pipe takes at once.
void write_to_stderr(std::string_view text) {
  const sigpipe_held_off unharmed;
  auto part = [](std::string_view piece) { return iovec{const_cast<char*>(piece.data()), piece.size()}; };
  for (std::array parts{part("weft: "), part(text), part("\n")}; parts.back().iov_len > 0;) {
    const long outcome = system_call(SYS_writev, STDERR_FILENO, parts.data(), parts.size());
    if (pollfd room{STDERR_FILENO, POLLOUT, 0}; outcome == -EAGAIN) {
      system_call(SYS_ppoll, &room, 1UL, nullptr, nullptr, 0UL);
    } else if (outcome <= 0 && outcome != -EINTR) {
      return;
    }
    for (auto written = static_cast<std::size_t>(std::max(outcome, 0L)); iovec & each : parts) {
      const std::size_t done = std::min(written, each.iov_len);
      each = {static_cast<char*>(each.iov_base) + done, each.iov_len - done};
      written -= done;
    }
  }
}

atomic<log_handler> current_handler{write_to_stderr};

}  // namespace

void log_text(std::string_view text) noexcept {
  const hook_off plain;
  const int users_error = *errno_address();
  try {
    current_handler.load(acquire)(text);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it.
  }
  *errno_address() = users_error;
}

}  // namespace detail

log_handler set_log_handler(log_handler handler) noexcept {
  return detail::current_handler.exchange(handler ? handler : detail::write_to_stderr, detail::acq_rel);
}

}  // namespace weft
