#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>
#include <string_view>
#include <weft/errno.hpp>
#include <weft/resolve.hpp>

#include "descriptors.hpp"
#include "turns.hpp"

using namespace weft::libtask;

namespace {

enum class others : bool { wait, run };

/// A number never switches tasks.
bool look_up(const char* name, in_addr& ip, others meanwhile) {
  if (!name) return errno = EINVAL, false;
  if (inet_aton(name, &ip)) return true;
  const weft::address host(name, 0);
  std::optional<outside> waiting;
  if (meanwhile == others::run) waiting.emplace("looking up a name");
  const auto found = weft::resolve(host);
  waiting.reset();
  for (const weft::address& each : found.value_or(std::vector<weft::address>()))
    if (inet_pton(AF_INET, each.host().c_str(), &ip) == 1) return true;
  errno = host.error() ? EINVAL : EHOSTUNREACH;
  return false;
}

bool set_port(sockaddr_in& address, int port) noexcept {
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  return (port >= 0 && port <= UINT16_MAX) || (errno = EINVAL, false);
}

int open_socket(int protocol) noexcept {
  return socket(AF_INET, (protocol == UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);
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

}  // namespace

int netlookup(const char* name, uint32_t* ip) {
  in_addr found{};
  if (!look_up(name, found, others::run)) return -1;
  *ip = found.s_addr;
  return 0;
}

// It doesn't switch, so that a task which was started later finds the listener there.
int netannounce(int protocol, const char* address_or_null, int port) {
  sockaddr_in local{};
  const bool is_everywhere = !address_or_null || std::string_view(address_or_null) == "*";
  if (!set_port(local, port) || (!is_everywhere && !look_up(address_or_null, local.sin_addr, others::wait))) return -1;
  const int fd = open_socket(protocol);
  if (fd < 0) return -1;
  if (protocol != UDP) switch_on(fd, SOL_SOCKET, SO_REUSEADDR);
  if (bind(fd, reinterpret_cast<sockaddr*>(&local), sizeof local) != 0 ||
      (protocol != UDP && listen(fd, SOMAXCONN) != 0))
    return give_up(fd, errno);
  return fd;
}

// It waits first, so that an accept loop under load lets the tasks that it starts run.
int netaccept(int fd, char* address, int* port) {
  sockaddr_in peer{};
  int accepted = -1;
  do {
    if (!await_descriptor(fd, false)) return -1;
    socklen_t size = sizeof peer;
    accepted = accept4(fd, reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK);
  } while (accepted < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR));
  if (accepted < 0) return -1;
  switch_on(accepted, IPPROTO_TCP, TCP_NODELAY);
  if (address) inet_ntop(AF_INET, &peer.sin_addr, address, INET_ADDRSTRLEN);
  if (port) *port = ntohs(peer.sin_port);
  return accepted;
}

int netdial(int protocol, const char* host, int port) {
  sockaddr_in peer{};
  if (!set_port(peer, port) || !look_up(host, peer.sin_addr, others::run)) return -1;
  const int fd = open_socket(protocol);
  if (fd < 0) return -1;
  if (protocol == UDP) switch_on(fd, SOL_SOCKET, SO_BROADCAST);
  if (connect(fd, reinterpret_cast<sockaddr*>(&peer), sizeof peer) == 0) return fd;
  if (errno != EINPROGRESS || !await_descriptor(fd, true)) return give_up(fd, errno);
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
  return error == 0 ? fd : give_up(fd, error);
}
