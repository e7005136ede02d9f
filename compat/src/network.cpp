#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>
#include <weft/errno.hpp>
#include <weft/resolve.hpp>

#include "descriptors.hpp"
#include "turns.hpp"

using namespace weft::libtask;

namespace {

enum class others : bool { wait, run };

union ip_address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6{};

  bool is_v6() const noexcept { return any.sa_family == AF_INET6; }
  socklen_t size() const noexcept { return is_v6() ? sizeof v6 : sizeof v4; }
};

/// With getaddrinfo, for the zone in "fe80::1%eth0".
bool parse_v6(const char* text, ip_address& ip) noexcept {
  addrinfo hints{};
  hints.ai_family = AF_INET6;
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (!std::strchr(text, ':') || getaddrinfo(text, nullptr, &hints, &found) != 0) return false;
  std::memcpy(&ip.v6, found->ai_addr, sizeof ip.v6);
  freeaddrinfo(found);
  return true;
}

/// A number never switches tasks.
bool look_up(const char* name, ip_address& ip, others meanwhile) {
  if (!name) return errno = EINVAL, false;
  ip.v4.sin_family = AF_INET;
  if (inet_aton(name, &ip.v4.sin_addr) || parse_v6(name, ip)) return true;
  const weft::address host(name, 0);
  std::optional<outside> waiting;
  if (meanwhile == others::run) waiting.emplace("looking up a name");
  const std::vector<weft::address> found = weft::resolve(host).value_or(std::vector<weft::address>());
  waiting.reset();
  for (const weft::address& each : found)
    if (inet_pton(AF_INET, each.host().c_str(), &ip.v4.sin_addr) == 1) return true;
  if (!found.empty() && parse_v6(found.front().host().c_str(), ip)) return true;
  errno = host.error() ? EINVAL : EHOSTUNREACH;
  return false;
}

bool is_port(int port) noexcept { return (port >= 0 && port <= UINT16_MAX) || (errno = EINVAL, false); }

// Both families have the port in the same place.
int open_socket(int protocol, ip_address& ip, int port) noexcept {
  ip.v4.sin_port = htons(static_cast<std::uint16_t>(port));
  return socket(ip.any.sa_family, (protocol == UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);
}

// Programs written for libtask have room for IPv4 only.
void write_host(const ip_address& peer, char* into) noexcept {
  const bool is_v4_in_v6 = peer.is_v6() && IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr);
  const void* v4 = is_v4_in_v6 ? static_cast<const void*>(&peer.v6.sin6_addr.s6_addr[12]) : &peer.v4.sin_addr;
  const bool is_v6 = peer.is_v6() && !is_v4_in_v6;
  if (!inet_ntop(is_v6 ? AF_INET6 : AF_INET, is_v6 ? &peer.v6.sin6_addr : v4, into, INET_ADDRSTRLEN)) *into = '\0';
}

// accept(2) passes on the network errors of the connection that it was about to return.
bool is_worth_another_accept(int error) noexcept {
  constexpr std::array errors{EAGAIN,      EINTR,     ECONNABORTED, ENETDOWN,     EPROTO,
                              ENOPROTOOPT, EHOSTDOWN, ENONET,       EHOSTUNREACH, ENETUNREACH};
  return std::ranges::count(errors, error) != 0;
}

void switch_on(int fd, int level, int option) noexcept {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

int give_up(int fd, int error) noexcept {
  close(fd);
  errno = error;
  return -1;
}

// If nothing has a local port, Linux may give that very port to a socket that connects to it.
bool is_own_peer(int fd, const ip_address& peer) noexcept {
  ip_address local;
  socklen_t size = sizeof local;
  if (getsockname(fd, &local.any, &size) != 0 || local.v4.sin_port != peer.v4.sin_port) return false;
  if (peer.is_v6())
    return IN6_IS_ADDR_UNSPECIFIED(&peer.v6.sin6_addr) || IN6_ARE_ADDR_EQUAL(&peer.v6.sin6_addr, &local.v6.sin6_addr);
  return peer.v4.sin_addr.s_addr == INADDR_ANY || peer.v4.sin_addr.s_addr == local.v4.sin_addr.s_addr;
}

int dial_udp(ip_address& peer, int port) noexcept {
  const int fd = open_socket(UDP, peer, port);
  if (fd < 0) return -1;
  switch_on(fd, SOL_SOCKET, SO_BROADCAST);
  if (connect(fd, &peer.any, peer.size()) != 0) return give_up(fd, errno);
  if (!is_own_peer(fd, peer)) return fd;
  // This one keeps the port meanwhile, so the next gets another.
  const int other = dial_udp(peer, port);
  give_up(fd, errno);
  return other;
}

}  // namespace

int netlookup(const char* name, uint32_t* ip) {
  ip_address found;
  if (!look_up(name, found, others::run)) return -1;
  if (found.is_v6()) return errno = EHOSTUNREACH, -1;
  *ip = found.v4.sin_addr.s_addr;
  return 0;
}

// It doesn't switch, so that a task which was started later finds the listener there.
int netannounce(int protocol, const char* address_or_null, int port) {
  ip_address local;
  local.v4.sin_family = AF_INET;
  const bool is_everywhere = !address_or_null || std::string_view(address_or_null) == "*";
  if (!is_port(port) || (!is_everywhere && !look_up(address_or_null, local, others::wait))) return -1;
  const int fd = open_socket(protocol, local, port);
  if (fd < 0) return -1;
  if (protocol != UDP) switch_on(fd, SOL_SOCKET, SO_REUSEADDR);
  if (bind(fd, &local.any, local.size()) != 0 || (protocol != UDP && listen(fd, SOMAXCONN) != 0))
    return give_up(fd, errno);
  return fd;
}

// It waits first, so that an accept loop under load lets the tasks that it starts run.
int netaccept(int fd, char* address, int* port) {
  ip_address peer;
  int accepted = -1;
  do {
    if (!await_descriptor(fd, false)) return -1;
    socklen_t size = sizeof peer;
    accepted = accept4(fd, &peer.any, &size, SOCK_NONBLOCK);
  } while (accepted < 0 && is_worth_another_accept(errno));
  if (accepted < 0) return -1;
  switch_on(accepted, IPPROTO_TCP, TCP_NODELAY);
  if (address) write_host(peer, address);
  if (port) *port = ntohs(peer.v4.sin_port);
  return accepted;
}

int netdial(int protocol, const char* host, int port) {
  ip_address peer;
  if (!is_port(port) || !look_up(host, peer, others::run)) return -1;
  if (protocol == UDP) return dial_udp(peer, port);
  const int fd = open_socket(protocol, peer, port);
  if (fd < 0) return -1;
  if (connect(fd, &peer.any, peer.size()) == 0) return fd;
  if (errno != EINPROGRESS) return give_up(fd, errno);
  if (is_own_peer(fd, peer)) {
    // A clean close would keep the server's port for a minute.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return give_up(fd, ECONNREFUSED);
  }
  if (!await_descriptor(fd, true)) return give_up(fd, errno);
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
  return error == 0 ? fd : give_up(fd, error);
}
