// The life of a server: listen, give each connection a fiber, and on SIGTERM or SIGINT stop accepting and drain.
#pragma once

#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <weft/weft.hpp>

#include "connections.hpp"
#include "descriptor_limit.hpp"

/// For a connection that has had its last reply. Closing with unread data would send a reset, which can overtake that.
inline void linger(weft::tcp_stream& connection) {
  const weft::deadline limit(std::chrono::seconds(1));
  static_cast<void>(connection.shutdown_write());
  for (std::array<char, 1024> unread; connection.read(unread);) continue;
}

/// Calls `serve(connection, clients)` on a fiber for each connection. At the signal, those clients are drained. Fibers
/// that are left after `grace` are cancelled. A second signal ends the process at once.
///
/// If `serve` opens `more_descriptors` for each connection, clients wait in the backlog until there is room for those
/// too.
template <class Serve>
void serve_until_signalled(const weft::address& where, const char* scheme, std::chrono::milliseconds grace,
                           const Serve& serve, std::size_t more_descriptors = 0) {
  raise_descriptor_limit();
  weft::signal_set signals({SIGTERM, SIGINT});
  auto listener = weft::tcp_listener::bind(where);
  if (!listener) throw std::system_error(listener.error(), "can't listen on " + where.to_string());

  weft::semaphore room(more_descriptors == 0 ? 1 << 30 : connections_that_fit(1 + more_descriptors));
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

  // Clients in the backlog are connected, as far as they know, and may have sent a request.
  const auto until = weft::clock::now() + grace;
  const weft::deadline limit(until);
  while (auto place = room.acquire()) {
    auto accepted = listener->try_accept();
    if (!accepted) break;
    start(*accepted, *std::move(place));
  }
  listener->close();
  clients.ask_to_finish();
  std::cerr << "draining\n";

  if (!clients.join()) std::cerr << "the grace period is over, so the remaining connections are cut\n";
}
