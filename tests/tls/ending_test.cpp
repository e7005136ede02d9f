// Linux resets a connection that is closed with input unread, or that gets input later, and drops what it hadn't sent.
#include <openssl/ssl.h>
#include <sys/wait.h>

#include "tests/tls/certificates.hpp"

namespace {

struct tls_ending : on_workers<2> {
  /// The server's window is far smaller than the upload, and the client's send buffer is larger.
  void connect(int version = TLS1_3_VERSION) {
    const weft::tls_context serving = valid.server();
    SSL_CTX_set_max_proto_version(serving.native_handle(), version);
    SSL_CTX_set_num_tickets(serving.native_handle(), 0);
    auto listener = listen_on_loopback();
    listener.set_receive_buffer_size(8 << 10).value();
    connection plain(listener);
    plain.near.set_send_buffer_size(200 << 10).value();
    auto accepting = pool->spawn([&] { return weft::tls_stream::accept(std::move(plain.far), serving); });
    client = weft::tls_stream::connect(std::move(plain.near), valid.trusting_client(), "localhost").value();
    server = accepting.get().value();
  }

  void TearDown() override { client.close(), server.close(), on_workers::TearDown(); }

  void send_ticket() {
    ASSERT_TRUE(SSL_new_session_ticket(server.native_handle()) && SSL_do_handshake(server.native_handle()));
    server.write_all("").value();
  }

  /// Returns once the client waits in shutdown_write, or is gone.
  weft::task<std::error_code> upload_and_leave() {
    client.write_all(upload).value();
    std::atomic<bool> has_begun = false;
    auto leaving = pool->spawn([&] {
      weft::tls_stream own = std::move(client);
      {
        const weft::deadline limit(20ms);
        const std::error_code error = own.shutdown_write().error();
        if (!error) own.close();
        has_begun = true;
        if (error != timed_out) return error;
      }
      return own.shutdown_write().error();
    });
    spin_until([&] { return has_begun.load(); });
    return leaving;
  }

  void expect_upload_and_then(std::error_code end) {
    std::string got(upload.size(), '\0');
    EXPECT_EQ(server.read_exact(got).error(), std::error_code());
    EXPECT_TRUE(got == upload);
    EXPECT_EQ(server.read(got).error(), end);
  }

  certificate valid;
  const std::string upload = std::string(100'000, 'u');
  weft::tls_stream client, server;
};

TEST_F(tls_ending, delivers_an_upload_although_a_ticket_comes_late) {
  connect();
  auto leaving = upload_and_leave();
  send_ticket();
  expect_upload_and_then(weft::errc::closed);
  EXPECT_FALSE(leaving.get());
}

TEST_F(tls_ending, delivers_an_upload_although_a_new_key_comes_late) {
  connect();
  auto leaving = upload_and_leave();
  server.update_keys().value();
  expect_upload_and_then(weft::errc::closed);
  EXPECT_FALSE(leaving.get());
}

TEST_F(tls_ending, delivers_an_upload_to_a_peer_that_ends_its_own_side_first) {
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    connect(version);
    auto leaving = upload_and_leave();
    server.shutdown_write().value();
    EXPECT_FALSE(leaving.get());
    expect_upload_and_then(weft::errc::closed);
  }
}

TEST_F(tls_ending, delivers_the_upload_of_a_process_that_exits_at_once) {
  connect();
  client.write_all(upload).value();
  pool.reset();
  plain_pipe has_begun;
  const pid_t child = fork();
  if (child == 0) {
    if (const weft::deadline limit(20ms); client.shutdown_write()) _exit(1);
    _exit(write(has_begun.writer.get(), "!", 1) == 1 && client.shutdown_write() ? 0 : 2);
  }
  client.close();
  has_begun.writer.close();
  weft::wait_readable(has_begun.reader.get()).value();
  send_ticket();
  expect_upload_and_then(weft::errc::closed);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(tls_ending, delivers_an_upload_that_is_only_closed_with_a_ticket_unread) {
  connect();
  send_ticket();
  weft::wait_readable(client.socket().native_handle()).value();
  client.write_all(upload).value();
  client.close();
  expect_upload_and_then(weft::errc::truncated);
}

TEST_F(tls_ending, takes_no_input_from_another_process_that_has_the_stream) {
  connect();
  client.write_all("request").value();
  weft::wait_readable(server.socket().native_handle()).value();
  client.close();
  pool.reset();
  const pid_t child = fork();
  if (child == 0) server.close(), _exit(0);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(read_text(server), "request");
}

TEST_F(tls_ending, stops_waiting_when_there_is_data_to_read_and_keeps_it) {
  connect();
  client.write_all(upload).value();
  auto ending = spawn_parked(*pool, [&] { return client.shutdown_write(); });
  server.write_all("answer").value();
  EXPECT_TRUE(ending.get());
  EXPECT_EQ(weft::select(on_readable(client), weft::otherwise()).value(), 0U);
  EXPECT_EQ(read_text(client), "answer");
}

TEST_F(tls_ending, ends_beside_a_fiber_that_reads) {
  connect();
  auto reader = spawn_parked(*pool, [&] { return read_text(client); });
  client.write_all(upload).value();
  auto ending = spawn_parked(*pool, [&] { return client.shutdown_write(); });
  expect_upload_and_then(weft::errc::closed);
  EXPECT_TRUE(ending.get());
  server.write_all("answer").value();
  EXPECT_EQ(reader.get(), "answer");
}

TEST_F(tls_ending, fails_if_the_peer_resets_before_all_is_sent) {
  connect();
  client.write_all(upload).value();
  auto ending = spawn_parked(*pool, [&] { return client.shutdown_write(); });
  server.socket().abort();
  EXPECT_EQ(ending.get().error(), std::errc::connection_reset);
  std::array<char, 1> byte;
  EXPECT_EQ(client.read(byte).error(), std::errc::connection_reset);
}

TEST_F(tls_ending, gives_up_at_a_cancel_or_a_close) {
  connect();
  client.write_all(upload).value();
  auto cancelled = spawn_parked(*pool, [&] { return client.shutdown_write(); });
  cancelled.cancel();
  EXPECT_EQ(cancelled.get().error(), canceled);
  auto closed = spawn_parked(*pool, [&] { return client.shutdown_write(); });
  client.close();
  EXPECT_EQ(closed.get().error(), std::errc::bad_file_descriptor);
}

}  // namespace
