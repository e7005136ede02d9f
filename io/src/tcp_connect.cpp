#include "io/src/tcp_connect.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <vector>
#include <weft/this_fiber.hpp>

#include "io/src/socket_address.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"

namespace weft::detail {
namespace {

struct attempt {
  tcp_connection connection;
  std::error_code error;

  bool is_under_way() const noexcept { return connection.stream.is_open(); }
};

result<socket> open_for(const endpoint& peer) noexcept {
  return without_delay(open_socket(socket_address(peer).storage.ss_family, SOCK_STREAM));
}

// Calling connect again reports how the first call ended.
long try_connect(int fd, const endpoint& peer) noexcept {
  const socket_address raw(peer);
  const long outcome = system_call(SYS_connect, fd, &raw.storage, raw.size);
  if (outcome == -EINPROGRESS && is_own_peer(fd, peer)) {
    reset_on_close(fd);
    return -ECONNREFUSED;
  }
  return outcome == -EINPROGRESS || outcome == -EALREADY ? -EAGAIN : outcome;
}

result<tcp_connection> connect_to_only(const endpoint& peer) noexcept {
  result<socket> made = open_for(peer);
  if (!made) return made.error();
  const result<std::size_t> connected =
      call_until_ready(access::key(*made), {direction::out, "connect"}, [&](int fd) { return try_connect(fd, peer); });
  if (!connected) return connected.error();
  return tcp_connection{*std::move(made), peer};
}

attempt start(const endpoint& peer) noexcept {
  result<socket> made = open_for(peer);
  if (!made) return {{socket(), peer}, made.error()};
  return {{*std::move(made), peer}, {}};
}

// Returns whether it has connected.
bool advance(attempt& one) noexcept {
  if (!one.is_under_way()) return false;
  const long outcome = try_connect(one.connection.stream.native_handle(), one.connection.peer);
  if (outcome < 0 && outcome != -EAGAIN) one = {.connection = {}, .error = error_of(outcome)};
  return outcome == 0;
}

// Short enough that every address gets a share of the deadline.
clock::duration head_start(std::size_t addresses_left) noexcept {
  const clock::duration share =
      this_fiber::time_left().value_or(clock::duration::max()) / static_cast<long>(addresses_left);
  return std::min<clock::duration>(std::chrono::milliseconds(250), share);
}

}  // namespace

result<tcp_connection> connect_to_any(std::span<const endpoint> candidates) {
  if (candidates.size() == 1) return connect_to_only(as_peer(candidates[0]));
  std::vector<attempt> attempts;
  std::vector<watched_descriptor> under_way;
  for (clock::time_point next_start;;) {
    if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
    const std::size_t left = candidates.size() - attempts.size();
    if (left > 0 && clock::now() >= next_start) {
      attempts.push_back(start(candidates[attempts.size()]));
      next_start = clock::now() + head_start(left);
    }

    under_way.clear();
    for (attempt& each : attempts) {
      if (advance(each)) return std::move(each.connection);
      if (each.is_under_way()) under_way.emplace_back(access::key(each.connection.stream), direction::out);
    }

    const bool all_started = attempts.size() == candidates.size();
    if (all_started && under_way.empty()) return attempts.front().error;
    if (!all_started && !attempts.back().is_under_way()) {
      next_start = {};
    } else if (const result<void> waited = await_any(under_way, {"connect", all_started ? never : next_start});
               !waited) {
      return failure{waited};
    }
  }
}

}  // namespace weft::detail
