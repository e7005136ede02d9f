#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <openssl/x509.h>

#include <boost/asio/read.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/websocket.hpp>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using borrowed = weft::asio_stream<weft::tcp_stream&>;

static_assert(beast::is_sync_stream<weft::asio_stream<weft::tcp_stream>>::value);

// The first timer makes the idle io_context open descriptors that it keeps, and they are no test's leak.
const asio::steady_timer first_timer(weft::detail::idle_io_context());

AT_EACH_WORKER_COUNT(asio_stream);

TEST_P(asio_stream, gives_asios_own_errors) {
  connection link;
  weft::asio_stream stream(std::move(link.near));
  auto read_error = [&] {
    std::array<char, 4> buffer;
    boost::system::error_code error;
    asio::read(stream, asio::buffer(buffer), error);
    return error;
  };
  auto cancelled = spawn_parked(*pool, read_error);
  cancelled.cancel();
  EXPECT_EQ(cancelled.get(), asio::error::operation_aborted);
  {
    const weft::deadline limit(1ms);
    EXPECT_EQ(read_error(), asio::error::timed_out);
  }
  link.far.close();
  EXPECT_EQ(read_error(), asio::error::eof);
  stream.close();
  EXPECT_THROW(stream.write_some(asio::buffer("x")), boost::system::system_error);
}

TEST_P(asio_stream, carries_a_websocket_to_a_clean_close) {
  connection link;
  const std::string message(100'000, 'w');
  auto server = pool->spawn([&] {
    beast::websocket::stream<borrowed, false> socket(link.far);
    socket.accept();
    beast::flat_buffer buffer;
    socket.read(buffer);
    socket.write(buffer.data());
    boost::system::error_code error;
    socket.read(buffer, error);
    return error;
  });
  beast::websocket::stream<borrowed, false> socket(link.near);
  socket.handshake("localhost", "/");
  socket.write(asio::buffer(message));
  beast::flat_buffer buffer;
  socket.read(buffer);
  socket.close(beast::websocket::close_code::normal);
  EXPECT_EQ(beast::buffers_to_string(buffer.data()), message);
  EXPECT_EQ(server.get(), beast::websocket::error::closed);
}

void give_self_signed_certificate(asio::ssl::context& context) {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  SSL_CTX_use_certificate(context.native_handle(), certificate.get());
  SSL_CTX_use_PrivateKey(context.native_handle(), key.get());
}

TEST_P(asio_stream, carries_tls_and_starts_no_thread) {
  asio::ssl::context context(asio::ssl::context::tls);
  give_self_signed_certificate(context);
  const std::size_t threads = running_threads();
  connection link;
  std::string received(6, ' ');
  fan_out(*pool, 2, [&](int is_server) {
    asio::ssl::stream<borrowed> tls(is_server ? link.far : link.near, context);
    tls.handshake(is_server ? asio::ssl::stream_base::server : asio::ssl::stream_base::client);
    EXPECT_EQ(is_server ? asio::read(tls, asio::buffer(received)) : asio::write(tls, asio::buffer("secret", 6)), 6);
    tls.shutdown();
  });
  EXPECT_EQ(received, "secret");
  EXPECT_LE(running_threads(), threads);
}

}  // namespace
