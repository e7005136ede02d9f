#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <weft/tcp.hpp>

#include "io/src/accept.hpp"
#include "io/src/lookup.hpp"
#include "io/src/socket_address.hpp"
#include "io/src/socket_call.hpp"

namespace weft {

using namespace detail;

namespace {

using family = endpoint::family;

long set_option(int fd, int level, int name, int value) noexcept {
  return system_call(SYS_setsockopt, fd, level, name, &value, sizeof value);
}

long get_option(int fd, int level, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  const long failed = system_call(SYS_getsockopt, fd, level, name, &value, &size);
  return failed ? failed : value;
}

// On a listener, TCP_NODELAY is inherited by every connection that it accepts.
result<descriptor_key> open_tcp(const socket_address& near) noexcept {
  const long fd = system_call(SYS_socket, near.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd >= 0) set_option(static_cast<int>(fd), IPPROTO_TCP, TCP_NODELAY, 1);
  return own_new_descriptor(fd);
}

result<descriptor_key> adopt_tcp(int fd, bool listening) noexcept {
  const long protocol = get_option(fd, SOL_SOCKET, SO_PROTOCOL);
  if (protocol < 0) return error_of(protocol);
  if (protocol != IPPROTO_TCP) return std::errc::wrong_protocol_type;
  if ((get_option(fd, SOL_SOCKET, SO_ACCEPTCONN) == 1) != listening) return std::errc::invalid_argument;
  const int on = 1;
  system_call(SYS_ioctl, fd, FIONBIO, &on);
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return descriptor::adopt(fd);
}

result<detail::socket> listen_on(const endpoint& local, listen_options how) noexcept {
  const socket_address raw(local);
  const result<descriptor_key> key = open_tcp(raw);
  if (!key && local.kind == family::both && key.error() == std::errc::address_family_not_supported)
    return listen_on({.port = local.port, .kind = family::v4}, how);
  if (!key) return key.error();

  detail::socket listening(*key);
  const int fd = number_of(*key);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (local.kind != family::v4) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, local.kind == family::v6);
  long failed = how.reuse_port ? set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) : 0;
  if (!failed) failed = system_call(SYS_bind, fd, &raw.storage, raw.size);
  if (!failed) failed = system_call(SYS_listen, fd, how.backlog);
  if (failed) return error_of(failed);
  return listening;
}

address local_address_of(descriptor_key key) noexcept {
  socket_address raw;
  const long failed = call_on(key, [&](int fd) { return system_call(SYS_getsockname, fd, &raw.storage, &raw.size); });
  return failed ? address() : address(raw.to_endpoint());
}

/// The first success among the endpoints of `where`, or else the first failure.
template <class Attempt>
auto first_that_works(const address& where, Attempt attempt) -> decltype(attempt(endpoint{})) {
  const result<std::vector<endpoint>> candidates = endpoints_of(where);
  if (!candidates) return candidates.error();
  std::error_code first_error;
  for (const endpoint& candidate : *candidates) {
    auto outcome = attempt(candidate);
    if (outcome) return outcome;
    if (const std::errc reason = pending_interrupt(current_fiber()); reason != std::errc{} && first_error)
      return reason;
    if (!first_error) first_error = outcome.error();
  }
  return first_error;
}

}  // namespace

result<tcp_stream> tcp_stream::connect(const address& peer) { return first_that_works(peer, connect_to); }

result<tcp_stream> tcp_stream::connect_to(endpoint peer) noexcept {
  if (peer.kind == family::both) peer = {.ip = {127, 0, 0, 1}, .port = peer.port, .kind = family::v4};
  const socket_address raw(peer);
  const result<descriptor_key> key = open_tcp(raw);
  if (!key) return key.error();
  socket connecting(*key);
  // Calling connect again reports how the first call ended.
  const auto connected = call_until_ready(*key, {direction::out, "connect"}, [&](int fd) {
    const long outcome = system_call(SYS_connect, fd, &raw.storage, raw.size);
    return outcome == -EINPROGRESS || outcome == -EALREADY ? -EAGAIN : outcome;
  });
  if (!connected) return connected.error();
  return tcp_stream(std::move(connecting), peer);
}

result<tcp_stream> tcp_stream::adopt(int fd) noexcept {
  socket_address peer;
  if (const long failed = system_call(SYS_getpeername, fd, &peer.storage, &peer.size)) return error_of(failed);
  const result<descriptor_key> key = adopt_tcp(fd, false);
  if (!key) return key.error();
  return tcp_stream(socket(*key), peer.to_endpoint());
}

address tcp_stream::local_address() const noexcept { return local_address_of(key()); }

result<tcp_listener> tcp_listener::bind(const address& local, listen_options how) {
  result<socket> listening = first_that_works(local, [&](const endpoint& one) { return listen_on(one, how); });
  if (!listening) return listening.error();
  return tcp_listener(*std::move(listening));
}

result<tcp_listener> tcp_listener::adopt(int fd) noexcept {
  const result<descriptor_key> key = adopt_tcp(fd, true);
  if (!key) return key.error();
  return tcp_listener(socket(*key));
}

result<tcp_stream> tcp_listener::accept() noexcept {
  socket_address peer;
  const result<descriptor_key> accepted = accept_connection(key(), peer);
  if (!accepted) return accepted.error();
  return tcp_stream(socket(*accepted), peer.to_endpoint());
}

address tcp_listener::local_address() const noexcept { return local_address_of(key()); }

}  // namespace weft
