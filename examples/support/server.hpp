// The life of a server: listen, give each connection a fiber, and on SIGTERM or SIGINT stop accepting and drain.
#pragma once

#include <chrono>
#include <exception>
#include <iostream>
#include <stop_token>
#include <string>
#include <weft/weft.hpp>

#include "descriptor_limit.hpp"

inline void log_exception(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    std::cerr << "a connection failed: " + std::string(error.what()) + "\n";
  }
}

/// Calls `serve(connection, draining)` on a fiber for each connection. At the signal, a stop is requested of
/// `draining`. Fibers that are left after `grace` are cancelled. A second signal ends the process at once.
template <class Serve>
void serve_until_signalled(const weft::address& where, const char* scheme, std::chrono::milliseconds grace,
                           const Serve& serve) {
  raise_descriptor_limit();
  weft::signal_set signals({SIGTERM, SIGINT});
  auto listener = weft::tcp_listener::bind(where);
  if (!listener) throw std::system_error(listener.error(), "can't listen on " + where.to_string());

  std::stop_source draining;
  weft::task_group clients;
  clients.on_exception(log_exception);
  auto start = [&](weft::tcp_stream& accepted) {
    try {
      clients.go([&, connection = std::move(accepted)]() mutable { serve(connection, draining.get_token()); });
    } catch (const std::bad_alloc&) {
      std::cerr << "out of memory, so a connection was dropped\n";
    }
  };
  auto acceptor = weft::spawn([&] {
    auto accepted = listener->accept();
    for (; accepted; accepted = listener->accept()) start(*accepted);
    signals.close();
    return accepted.error();
  });
  std::cout << "listening on " << scheme << "://" << listener->local_address().to_string() << "/\n" << std::flush;

  if (!signals.wait()) throw std::system_error(acceptor.get(), "can't accept");
  acceptor.cancel();
  acceptor.get();

  // Clients in the backlog are connected, as far as they know, and may have sent a request.
  const auto until = weft::clock::now() + grace;
  for (auto accepted = listener->try_accept(); accepted; accepted = listener->try_accept()) {
    start(*accepted);
    if (weft::clock::now() >= until) break;
  }
  listener->close();
  draining.request_stop();
  std::cerr << "draining\n";

  const weft::deadline limit(until);
  if (!clients.join()) std::cerr << "the grace period is over, so the remaining connections are cut\n";
}
