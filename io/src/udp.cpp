#include <algorithm>
#include <weft/udp.hpp>

#include "io/src/lookup.hpp"
#include "io/src/socket_address.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/base/sanitizers.hpp"

namespace weft {

using namespace detail;

namespace {

result<std::size_t> send_datagram(descriptor_key key, const_buffer from, const void* peer, socklen_t size) noexcept {
  tell_tsan_of_socket_write();
  return call_until_ready(key, {direction::out, "datagram send"}, [&](int fd) {
    return system_call(SYS_sendto, fd, from.data(), from.size(), MSG_DONTWAIT | MSG_NOSIGNAL, peer, size);
  });
}

result<void> connect_socket(descriptor_key key, const socket_address& peer) noexcept {
  return error_of(call_on(key, [&](int fd) { return system_call(SYS_connect, fd, &peer.storage, peer.size); }));
}

result<detail::socket> open_connected(const endpoint& peer) noexcept {
  const socket_address raw(peer);
  result<detail::socket> made = open_socket(raw.storage.ss_family, SOCK_DGRAM);
  if (!made) return made;
  if (const result<void> connected = connect_socket(access::key(*made), raw); !connected) return failure{connected};
  // This one keeps the port meanwhile, so the next gets another.
  if (is_own_peer(made->native_handle(), peer)) return open_connected(peer);
  return made;
}

}  // namespace

result<udp_socket> udp_socket::bind(const address& local, listen_options how) {
  result<socket> bound = first_that_works(local, [&](const endpoint& one) { return open_bound(one, SOCK_DGRAM, how); });
  if (!bound) return bound.error();
  return udp_socket(*std::move(bound));
}

result<udp_socket> udp_socket::connect(const address& peer) {
  result<socket> made = first_that_works(peer, [](const endpoint& one) { return open_connected(as_peer(one)); });
  if (!made) return made.error();
  return udp_socket(*std::move(made));
}

result<udp_socket> udp_socket::adopt(int fd) noexcept {
  result<socket> adopted = adopt_socket(fd, {.is_unix = false, .type = SOCK_DGRAM});
  if (!adopted) return adopted.error();
  return udp_socket(*std::move(adopted));
}

result<void> udp_socket::set_peer(const address& peer) {
  return first_that_works(
      peer, [own = key()](const endpoint& one) { return connect_socket(own, socket_address(as_peer(one))); });
}

result<std::size_t> udp_socket::send_to(const_buffer from, const address& peer) {
  return first_that_works(peer, [own = key(), from](const endpoint& one) {
    const socket_address raw(as_peer(one));
    return send_datagram(own, from, &raw.storage, raw.size);
  });
}

result<std::size_t> udp_socket::send(const_buffer from) noexcept { return send_datagram(key(), from, nullptr, 0); }

result<datagram> udp_socket::recv_from(mutable_buffer into) noexcept {
  socket_address raw;
  // MSG_TRUNC asks for the size that was sent.
  const result<std::size_t> sent = call_until_ready(key(), {direction::in, "datagram receive"}, [&](int fd) {
    return system_call(SYS_recvfrom, fd, into.data(), into.size(), MSG_DONTWAIT | MSG_TRUNC, &raw.storage, &raw.size);
  });
  tell_tsan_of_socket_read();
  if (!sent) return sent.error();
  return datagram{std::min(*sent, into.size()), address(raw.to_endpoint()), *sent > into.size(), *sent};
}

address udp_socket::local_address() const noexcept { return local_address_of(key()); }

}  // namespace weft
