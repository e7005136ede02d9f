#pragma once

#include <functional>
#include <new>
#include <utility>
#include <weft/channel.hpp>

/// A channel of connections, each a std::unique_ptr. An empty one stands for the right to make a new one.
template <class Connection>
class connection_pool {
 public:
  connection_pool(std::size_t size, std::function<Connection()> connect) : idle_(size), connect_(std::move(connect)) {
    while (idle_.try_send(Connection())) continue;
  }

  /// Waits for a connection, or throws std::system_error if the deadline comes first. If `work` throws, the connection
  /// is closed: a call that was interrupted has left it in the middle of an exchange.
  auto use(auto work) {
    Connection taken = idle_.recv().value();
    try {
      if (!taken && !(taken = connect_())) throw std::bad_alloc();
      auto outcome = work(*taken);
      give_back(std::move(taken));
      return outcome;
    } catch (...) {
      give_back(Connection());
      throw;
    }
  }

 private:
  // There is always room, and unlike send() this works after the deadline.
  void give_back(Connection connection) { static_cast<void>(idle_.try_send(std::move(connection))); }

  weft::channel<Connection> idle_;
  std::function<Connection()> connect_;
};
