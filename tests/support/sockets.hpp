#pragma once

#include <sys/socket.h>

#include <array>
#include <string>
#include <weft/tcp.hpp>

inline weft::tcp_listener listen_on_loopback() { return weft::tcp_listener::bind("127.0.0.1:0").value(); }

inline void reset(weft::tcp_stream& stream) {
  const linger at_once{1, 0};
  setsockopt(stream.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  stream.close();
}

/// The two ends of a TCP connection over loopback.
struct connection {
  connection() : connection(listen_on_loopback()) {}
  explicit connection(weft::tcp_listener&& listener) : connection(listener) {}
  explicit connection(weft::tcp_listener& listener)
      : near(weft::tcp_stream::connect(listener.local_address()).value()), far(listener.accept().value()) {}
  connection(connection&&) = default;
  connection& operator=(connection&&) = default;
  // A clean close holds a port for a minute, and the tests would use them all up.
  ~connection() { reset(far); }

  weft::tcp_stream near, far;
};

/// What one read gives, or its error's message in brackets.
template <class Stream>
std::string read_text(Stream& from) {
  std::array<char, 256> buffer;
  const auto size = from.read(buffer);
  return size ? std::string(buffer.data(), *size) : "[" + size.error().message() + "]";
}

/// Writes until the first error, which it returns. With a peer that doesn't read, it soon parks.
template <class Stream>
std::error_code flood(Stream& to) {
  const std::string block(64 << 10, 'x');
  for (;;)
    if (const auto written = to.write_all(block); !written) return written.error();
}
