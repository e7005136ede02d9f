#include "io/src/accept.hpp"

#include <algorithm>
#include <weft/this_fiber.hpp>

#include "io/src/socket_call.hpp"
#include "runtime/src/message.hpp"

namespace weft::detail {
namespace {

// accept(2) passes on the network errors of the connection that it was about to return.
bool concerns_one_connection(int error) noexcept {
  constexpr std::array errors{ECONNABORTED, ECONNRESET, EPROTO,       ENOPROTOOPT, ENETDOWN,
                              ENETUNREACH,  ENONET,     EHOSTUNREACH, EHOSTDOWN,   ETIMEDOUT};
  return std::ranges::find(errors, error) != errors.end();
}

const char* shortage_behind(int error) noexcept {
  switch (error) {
    case EMFILE:
      return "descriptors (RLIMIT_NOFILE, ulimit -n)";
    case ENFILE:
      return "descriptors (fs.file-max)";
    case ENOBUFS:
    case ENOMEM:
      return "memory";
    default:
      return nullptr;
  }
}

}  // namespace

result<descriptor_key> accept_connection(descriptor_key listener, socket_address& peer) noexcept {
  using namespace std::chrono_literals;
  // No event says that a descriptor has come free, so the only way to find out is to ask again.
  for (auto delay = 1ms;;) {
    const result<std::size_t> fd = call_until_ready(listener, {direction::in, "accept"}, [&](int listening) {
      return system_call(SYS_accept4, listening, &peer.storage, &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    });
    const result<descriptor_key> key = fd ? own_new_descriptor(static_cast<long>(*fd)) : fd.error();
    if (key) return key;

    const int error = key.error().value();
    if (const std::errc reason = pending_interrupt(current_fiber()); reason != std::errc{}) return reason;
    if (concerns_one_connection(error)) continue;
    const char* shortage = shortage_behind(error);
    if (!shortage) return key;
    if (descriptor::of(listener).first_complaint())
      (message() << "accept is out of " << shortage << ". New connections wait until some come free.").log();
    if (const result<void> slept = this_fiber::sleep_for(delay); !slept) return failure{slept};
    delay = std::min(2 * delay, 50ms);
  }
}

}  // namespace weft::detail
