#include "io/src/accept.hpp"

#include <poll.h>

#include <algorithm>
#include <weft/this_fiber.hpp>

#include "io/src/retry_delay.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/base/message.hpp"

namespace weft::detail {
namespace {

// accept(2) passes on the network errors of the connection that it was about to return.
bool concerns_one_connection(int error) noexcept {
  constexpr std::array errors{ECONNABORTED, ECONNRESET, EPROTO,       ENOPROTOOPT,     ENETDOWN,
                              ENETUNREACH,  ENONET,     EHOSTUNREACH, EHOSTDOWN,       ETIMEDOUT,
                              EOPNOTSUPP,   EPERM,      ENOSR,        ESOCKTNOSUPPORT, EPROTONOSUPPORT};
  return std::ranges::find(errors, error) != errors.end();
}

// More in a row than this are not about connections. A sandbox gives EPERM for ever, for one.
constexpr int most_failed_connections = 10'000;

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

long accept_from(int listening, socket_address& peer) noexcept {
  return system_call(SYS_accept4, listening, &peer.storage, &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool has_empty_backlog(descriptor_key listener) noexcept {
  return call_on(listener, [](int listening) {
           pollfd asked{.fd = listening, .events = POLLIN, .revents = 0};
           timespec at_once{};
           return system_call(SYS_ppoll, &asked, 1, &at_once, nullptr, 0);
         }) == 0;
}

}  // namespace

result<descriptor_key> try_accept_connection(descriptor_key listener, socket_address& peer) noexcept {
  for (int failures = 0;; ++failures) {
    const long fd = call_on(listener, [&](int listening) { return accept_from(listening, peer); });
    // Linux takes a descriptor before it looks for a connection, so a shortage doesn't mean that one is waiting.
    if (fd == -EAGAIN || (shortage_behind(static_cast<int>(-fd)) && has_empty_backlog(listener)))
      return errc::would_block;
    if (fd >= 0 || !concerns_one_connection(static_cast<int>(-fd)) || failures == most_failed_connections)
      return own_new_descriptor(fd);
  }
}

result<descriptor_key> accept_connection(descriptor_key listener, socket_address& peer) noexcept {
  // No event says that a descriptor has come free.
  int failures = 0;
  for (retry_delay delay;;) {
    const result<std::size_t> fd = call_until_ready(listener, {direction::in, "accept"},
                                                    [&](int listening) { return accept_from(listening, peer); });
    const result<descriptor_key> key = fd ? own_new_descriptor(static_cast<long>(*fd)) : fd.error();
    if (key) return key;

    const int error = key.error().value();
    if (const std::errc reason = pending_interrupt(current_fiber()); reason != std::errc{}) return reason;
    if (concerns_one_connection(error) && failures++ < most_failed_connections) continue;
    const char* shortage = shortage_behind(error);
    if (!shortage) return key;
    if (descriptor::of(listener).first_warning())
      (message() << "accept is out of " << shortage << ". New connections wait until some come free.").log();
    if (const result<void> slept = this_fiber::sleep_for(delay.next()); !slept) return failure{slept};
  }
}

}  // namespace weft::detail
