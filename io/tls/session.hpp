// OpenSSL reads from and writes to memory here, so no fiber parks inside it. A duplex_stream moves those bytes, and its
// lock guards the rest.
//
// Linux resets a connection that is closed with input unread, or that gets input afterwards, and drops what it had yet
// to deliver. A TLS peer sends input that the program knows nothing of: tickets, new keys and its close_notify. So
// shutdown_write() reads those until our bytes have arrived, and close() discards those that are there.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <weft/detail/atomic.hpp>
#include <weft/duplex_stream.hpp>
#include <weft/tcp.hpp>

#include "io/tls/settings.hpp"

namespace weft::detail {

class tls_session {
 public:
  /// Throws std::bad_alloc.
  tls_session(tcp_stream connection, std::shared_ptr<tls_settings> settings);

  result<void> shake_hands();
  result<std::size_t> read(mutable_buffer into);
  result<std::size_t> write(const_buffer from);
  result<void> flush() { return line_.flush(); }
  result<void> update_keys();
  result<void> shutdown_write();
  void close() noexcept;

  SSL* handle() const noexcept { return ssl_.get(); }
  tcp_stream& socket() noexcept { return socket_; }
  bool has_read_ahead() const noexcept { return has_read_ahead_.load(relaxed); }

 private:
  result<void> attempt(auto call);
  result<void> as_reader(auto call);
  result<void> as_writer(auto call);
  result<void> receive_more();
  result<void> pass_on_output();
  result<void> await_delivery();

  const std::shared_ptr<tls_settings> settings_;
  const std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  tcp_stream socket_;
  duplex_stream line_{socket_};
  result<void> health_;     // after a fatal error, OpenSSL must not be called again
  bool was_reset_ = false;  // Linux tells only one read, which may have been await_delivery's
  const unsigned forks_before_;
  atomic<bool> has_read_ahead_{false};
  atomic<bool> has_shut_socket_down_{false};
  atomic<bool> is_closing_{false};
};

}  // namespace weft::detail
