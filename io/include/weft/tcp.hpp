// TCP sockets. Every call that waits parks a fiber or blocks a plain thread, and is interruptible.
//
//   auto listener = weft::tcp_listener::bind("127.0.0.1:7000").value();
//   while (auto client = listener.accept()) weft::go(serve, std::move(*client));
#pragma once

#include <utility>
#include <weft/address.hpp>
#include <weft/detail/socket.hpp>
#include <weft/result.hpp>

namespace weft {

/// A TCP connection, with TCP_NODELAY on.
class tcp_stream : public detail::stream_socket {
 public:
  tcp_stream() noexcept = default;

  /// Tries each address of a name in turn, and fails with the error of the first.
  [[nodiscard]] static result<tcp_stream> connect(const address& peer);
  /// Takes over a connected TCP socket, and makes it non-blocking. If it fails, the descriptor stays the caller's.
  [[nodiscard]] static result<tcp_stream> adopt(int fd) noexcept;

  address peer_address() const noexcept { return address(peer_); }
  address local_address() const noexcept;

 private:
  friend class tcp_listener;

  tcp_stream(socket&& connected, const detail::endpoint& peer) noexcept
      : stream_socket(std::move(connected)), peer_(peer) {}
  static result<tcp_stream> connect_to(detail::endpoint peer) noexcept;

  detail::endpoint peer_;
};

struct listen_options {
  int backlog = 65535;      ///< Connections that may wait to be accepted. The kernel caps it at net.core.somaxconn.
  bool reuse_port = false;  ///< Lets several listeners share the port, and the kernel spread connections over them.
};

/// A listening TCP socket. Any number of fibers may accept from it at once.
class tcp_listener : public detail::socket {
 public:
  tcp_listener() noexcept = default;

  /// Port 0 picks a free port, which local_address() then gives.
  [[nodiscard]] static result<tcp_listener> bind(const address& local, listen_options how = {});
  /// Takes over a listening TCP socket, and makes it non-blocking. If it fails, the descriptor stays the caller's.
  [[nodiscard]] static result<tcp_listener> adopt(int fd) noexcept;

  /// Skips connections that were aborted. Out of descriptors, it says so once and waits for one to come free.
  [[nodiscard]] result<tcp_stream> accept() noexcept;

  address local_address() const noexcept;

 private:
  explicit tcp_listener(socket&& listening) noexcept : socket(std::move(listening)) {}
};

}  // namespace weft
