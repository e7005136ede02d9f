#include <weft/asio_stream.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <openssl/err.h>
#include <openssl/x509.h>

#include <boost/asio/read.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <boost/beast/websocket/ssl.hpp>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"
#include "tests/tls/certificates.hpp"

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

/// Both ends of a WebSocket over TLS, each on a duplex_stream, with small socket buffers.
struct secure_websockets {
  struct end {
    end(weft::tcp_stream& stream, asio::ssl::context& context) : line(stream), socket(line, context) {
      stream.set_send_buffer_size(64 << 10).value();
      socket.read_message_max(0);
    }

    boost::system::error_code read() {
      boost::system::error_code error;
      buffer.clear();
      line.reading([&] { socket.read(buffer, error); }).value();
      return error;
    }

    weft::duplex_stream line;
    beast::websocket::stream<asio::ssl::stream<weft::asio_stream<weft::duplex_stream&>>, false> socket;
    beast::flat_buffer buffer;
  };

  explicit secure_websockets(weft::runtime& pool) {
    fan_out(pool, 2, [&](int is_server) {
      if (is_server) {
        server.socket.next_layer().handshake(asio::ssl::stream_base::server);
        server.socket.accept();
      } else {
        client.socket.next_layer().handshake(asio::ssl::stream_base::client);
        client.socket.handshake("localhost", "/");
      }
    });
  }

  static asio::ssl::context certified() {
    asio::ssl::context made(asio::ssl::context::tls);
    give_self_signed_certificate(made);
    return made;
  }

  asio::ssl::context context = certified();
  connection link;
  end client{link.near, context}, server{link.far, context};
};

TEST_P(asio_stream, reports_a_deadline_and_a_cancel_through_tls_and_websocket) {
  secure_websockets both(*pool);
  auto cancelled = spawn_parked(*pool, [&] { return both.server.read(); });
  cancelled.cancel();
  EXPECT_EQ(cancelled.get(), asio::error::operation_aborted);
  auto& late = both.client;
  boost::system::error_code error;
  EXPECT_TRUE(late.line.reading([&] {
    const weft::deadline limit(1ms);
    late.socket.read(late.buffer, error);
  }));
  EXPECT_EQ(error, asio::error::timed_out);
}

TEST_P(asio_stream, on_a_duplex_stream_answers_pings_during_large_writes_both_ways) {
  secure_websockets both(*pool);
  const int messages = 6, pings = 200;
  dice random;
  std::string large(plain_build ? 4 << 20 : 1 << 20, ' ');
  for (char& each : large) each = 'a' + random.below(26);
  fan_out(*pool, 2, [&](int is_server) {
    secure_websockets::end& own = is_server ? both.server : both.client;
    auto send = [&](auto write) { own.line.writing(write).value(); };
    weft::wait_group unanswered(pings);
    own.socket.control_callback([&](auto kind, auto) {
      if (kind == beast::websocket::frame_type::pong) unanswered.done();
    });
    auto writer = weft::spawn([&] {
      auto pinger = weft::spawn([&] {
        for (int i = 0; i < pings; ++i) send([&] { own.socket.ping({}); });
      });
      for (int i = 0; i < messages; ++i) send([&] { own.socket.write(asio::buffer(large)); });
      pinger.get();
      send([&] { own.socket.write(asio::buffer("pinged", 6)); });
    });
    auto receive = [&] {
      EXPECT_FALSE(own.read());
      return beast::buffers_to_string(own.buffer.data());
    };
    for (int i = 0; i < messages; ++i) EXPECT_TRUE(receive() == large);
    EXPECT_EQ(receive(), "pinged");
    writer.get();
    // Every pong is ahead of this.
    writer = weft::spawn([&] { send([&] { own.socket.write(asio::buffer("ponged", 6)); }); });
    EXPECT_EQ(receive(), "ponged");
    writer.get();
    unanswered.wait();
  });
}

TEST_P(asio_stream, on_a_duplex_stream_lets_a_writer_close_while_the_reader_waits) {
  secure_websockets both(*pool);
  weft::duplex_stream& line = both.server.line;
  auto reader = spawn_parked(*pool, [&] { return both.server.read(); });
  auto peer = pool->spawn([&] { return both.client.read(); });
  boost::system::error_code error;
  EXPECT_TRUE(line.writing([&] { both.server.socket.close(beast::websocket::going_away, error); }));
  EXPECT_EQ(error, asio::error::no_permission);
  EXPECT_TRUE(reader.get());
  line.close();
  peer.get();
  EXPECT_EQ(both.client.socket.reason().code, beast::websocket::going_away);
}

/// Makes the fiber change threads at every read, and leaves an error of someone else's in OpenSSL's queue there.
struct migrating_stream {
  weft::result<std::size_t> read(weft::mutable_buffer into) {
    const pid_t before = gettid();
    // While this spins, only the other worker can run the fiber that it has woken.
    weft::event go_on;
    std::atomic<bool> has_moved = false;
    auto pusher = weft::spawn([&] {
      go_on.set();
      spin_until([&] { return has_moved.load(); });
    });
    go_on.wait().value();
    has_moved = true;
    moves += gettid() != before;
    pusher.get();
    const auto count = inner.read(into);
    ERR_raise(ERR_LIB_USER, 99);
    return count;
  }
  weft::result<std::size_t> write(std::span<const weft::const_buffer> pieces) { return inner.write(pieces); }

  weft::tcp_stream& inner;
  int moves = 0;
};

struct asio_stream_on_two : on_workers<2> {};

TEST_F(asio_stream_on_two, gives_a_fiber_that_migrates_its_own_tls_errors) {
  asio::ssl::context context = secure_websockets::certified();
  const std::array<std::pair<std::string, int>, 2> greetings{
      {{"GET / HTTP/1.1\r\n\r\n", SSL_R_HTTP_REQUEST}, {"no TLS at all\n", SSL_R_WRONG_VERSION_NUMBER}}};
  for (int round = 0, moves = 0; round < 20 || moves < 20; ++round) {
    const auto& greeting = greetings[round % 2];
    connection link;
    migrating_stream moving{link.far};
    asio::ssl::stream<weft::asio_stream<migrating_stream&>> tls(moving, context);
    link.near.write_all(greeting.first).value();
    boost::system::error_code error;
    pool->run([&] { tls.handshake(asio::ssl::stream_base::server, error); });
    EXPECT_EQ(ERR_GET_REASON(error.value()), greeting.second) << error.message();
    moves += moving.moves;
  }
  // Nor does a stranger's error spoil a handshake that is sound.
  connection link;
  migrating_stream moving{link.far};
  asio::ssl::stream<weft::asio_stream<migrating_stream&>> server(moving, context);
  auto accepted = pool->spawn([&] { server.handshake(asio::ssl::stream_base::server); });
  asio::ssl::stream<borrowed> client(link.near, context);
  client.handshake(asio::ssl::stream_base::client);
  EXPECT_NO_THROW(accepted.get());
}

TEST_F(asio_stream_on_two, tells_a_cut_https_reply_from_a_whole_one_and_keeps_openssls_causes) {
  const certificate valid;
  auto read_reply = [&](auto end) {
    tls_link link(*pool, valid.server(), valid.trusting_client());
    link.server->write_all("HTTP/1.0 200 OK\r\n\r\nbody").value();
    end(*link.server);
    weft::asio_stream stream(*link.client);
    beast::flat_buffer buffer;
    beast::http::response<beast::http::string_body> reply;
    boost::system::error_code error;
    beast::http::read(stream, buffer, reply, error);
    return error;
  };
  EXPECT_FALSE(read_reply([](weft::tls_stream& own) { own.shutdown_write().value(); }));
  const auto cut = read_reply([](weft::tls_stream& own) { own.close(); });
  EXPECT_EQ(cut, weft::to_asio_error(weft::errc::truncated));
  EXPECT_EQ(cut.message(), make_error_code(weft::errc::truncated).message());
  const auto corrupt = read_reply([](weft::tls_stream& own) {
    own.socket().write_all({std::string_view("\x17\x03\x03\x00\x20", 5), std::string(32, 'x')}).value();
  });
  EXPECT_THAT(corrupt.message(), HasSubstr("bad record mac"));
  EXPECT_STREQ(corrupt.category().name(), "openssl");
}

TEST_F(asio_stream_on_two, tears_tls_down_cleanly_whether_or_not_the_peer_says_close_notify) {
  const certificate valid;
  for (const bool is_polite : {true, false}) {
    tls_link link(*pool, valid.server(), valid.trusting_client());
    is_polite ? link.server->shutdown_write().value() : link.server->socket().shutdown_write().value();
    weft::asio_stream stream(*link.client);
    boost::system::error_code error;
    teardown(beast::role_type::client, stream, error);
    EXPECT_FALSE(error);
    std::array<char, 1> byte;
    EXPECT_EQ(link.server->read(byte).error(), is_polite ? weft::errc::closed : weft::errc::truncated);
  }
}

}  // namespace
