// The life of a server: listen, give each connection a fiber, and on SIGTERM or SIGINT stop accepting and drain.
#pragma once

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <iostream>
#include <optional>
#include <string>
#include <weft/weft.hpp>

#include "connections.hpp"
#include "descriptor_limit.hpp"

/// For a connection that has had its last reply. Closing with unread data would send a reset, which can overtake that.
/// While the server drains, others may be waiting for the descriptor, so a silent client that has the reply is let go.
inline void linger(weft::tcp_stream& connection, const connections& clients) {
  const weft::deadline limit(std::chrono::seconds(1));
  static_cast<void>(connection.shutdown_write());
  for (std::array<char, 1024> unread; weft::this_fiber::checkpoint();) {
    const weft::deadline silence(std::chrono::milliseconds(100));
    if (connection.read(unread)) continue;
    if (!silence.expired()) return;
    int unacknowledged = 1;
    if (clients.draining().stop_requested()) ioctl(connection.native_handle(), SIOCOUTQ, &unacknowledged);
    if (unacknowledged == 0) return;
  }
}

/// Clients in the backlog are connected, as far as they know, and may have sent a request. This passes each to `start`,
/// and closes the listener. At the descriptor limit it waits for other connections to end, until it is interrupted.
void empty_backlog(weft::tcp_listener& listener, const auto& start) {
  // Linux keeps the connections that are queued, and completes no others while there are any.
  listen(listener.native_handle(), 0);
  for (bool goes_on = true; goes_on;) {
    auto accepted = listener.try_accept();
    if (accepted.error() == weft::errc::would_block) break;
    goes_on = accepted ? start(*accepted) : weft::this_fiber::sleep_for(std::chrono::milliseconds(5)).has_value();
  }
  listener.close();
}

/// Calls `serve(connection, clients)` on a fiber for each connection. At the signal, those clients are drained. Fibers
/// that are left after `grace` are cancelled. A second signal ends the process at once.
///
/// If `serve` opens `more` descriptors, clients wait in the backlog until there is room for those too.
template <class Serve>
void serve_until_signalled(const weft::address& where, const char* scheme, std::chrono::milliseconds grace,
                           const Serve& serve, std::optional<more_descriptors> more = {}) {
  raise_descriptor_limit();
  weft::signal_set signals({SIGTERM, SIGINT});
  auto listener = weft::tcp_listener::bind(where);
  if (!listener) throw std::system_error(listener.error(), "can't listen on " + where.to_string());

  weft::semaphore room(more ? connections_that_fit(*more) : 1 << 30);
  connections clients;
  auto start = [&](weft::tcp_stream& accepted, weft::semaphore::permit place) {
    try {
      clients.start(
          [&, held = std::move(place), connection = std::move(accepted)]() mutable { serve(connection, clients); });
    } catch (const std::bad_alloc&) {
      std::cerr << "out of memory, so a connection was dropped\n";
    }
  };
  auto acceptor = weft::spawn([&] {
    for (;;) {
      auto place = room.acquire();
      auto accepted = place ? listener->accept() : place.error();
      if (!accepted) return signals.close(), accepted.error();
      start(*accepted, *std::move(place));
    }
  });
  std::cout << "listening on " << scheme << "://" << listener->local_address().to_string() << "/\n" << std::flush;

  if (!signals.wait()) throw std::system_error(acceptor.get(), "can't accept");
  acceptor.cancel();
  acceptor.get();

  const weft::deadline limit(grace);
  // This comes first, because the backlog may need the descriptors of idle connections.
  clients.ask_to_finish();
  empty_backlog(*listener, [&](weft::tcp_stream& accepted) {
    auto place = room.acquire();
    return place && (start(accepted, *std::move(place)), true);
  });
  std::cerr << "draining\n";

  if (!clients.join()) std::cerr << "the grace period is over, so the remaining connections are cut\n";
}
