#include "tests/tls/certificates.hpp"

namespace {

struct tls_peers : on_workers<2> {
  void TearDown() override { listener.close(), on_workers::TearDown(); }

  certificate valid;
  weft::tcp_listener listener = listen_on_loopback();
  const std::string where = listener.local_address().to_string();
};

std::string line_that_starts(weft::buffered_reader& lines, std::string_view start) {
  for (;;)
    if (std::string line = lines.read_line(4096).value(); line.starts_with(start)) return line;
}

TEST_F(tls_peers, s_client_is_served_across_a_key_update) {
  auto peer =
      weft::process::start({"openssl", "s_client", "-connect", where, "-CAfile", valid.file, "-verify_return_error"})
          .value();
  auto stream = weft::tls_stream::accept(listener.accept().value(), valid.server()).value();
  weft::buffered_reader printed(peer.out());
  for (int twice = 0; twice < 2; ++twice) {
    peer.in().write_all("ping\n").value();
    EXPECT_EQ(read_text(stream), "ping\n");
    EXPECT_TRUE(stream.update_keys() && stream.write_all("pong\n"));
    EXPECT_EQ(line_that_starts(printed, "po"), "pong");
  }
  peer.in().close();
  EXPECT_EQ(read_text(stream), "[closed]");
}

TEST_F(tls_peers, s_server_answers_in_both_versions) {
  for (const char* version : {"-tls1_2", "-tls1_3"}) {
    auto peer = weft::process::start({"openssl", "s_server", "-accept", "127.0.0.1:0", "-cert", valid.file, "-key",
                                      valid.key, "-rev", version})
                    .value();
    weft::buffered_reader printed(peer.out());
    const weft::address listening = line_that_starts(printed, "ACCEPT ").substr(7);
    auto stream =
        weft::tls_stream::connect(weft::tcp_stream::connect(listening).value(), valid.trusting_client(), "localhost")
            .value();
    EXPECT_EQ(stream.update_keys().has_value(), version == std::string("-tls1_3"));
    stream.write_all("weft\n").value();
    EXPECT_EQ(read_text(stream), "tfew\n");
  }
}

TEST_F(tls_peers, curl_gets_a_page) {
  auto context = valid.server();
  context.set_alpn({"http/1.1"});
  auto server = pool->spawn([&] {
    auto stream = weft::tls_stream::accept(listener.accept().value(), context).value();
    EXPECT_EQ(stream.alpn(), "http/1.1");
    EXPECT_TRUE(weft::buffered_reader(stream).read_until("\r\n\r\n", 4096));
    EXPECT_TRUE(stream.write_all("HTTP/1.0 200 OK\r\n\r\npage") && stream.shutdown_write());
    read_text(stream);
  });
  const auto done =
      weft::process::run({"curl", "-sS", "--noproxy", "*", "--cacert", valid.file, "https://" + where}).value();
  EXPECT_EQ(done.out + done.err, "page");
  server.get();
}

}  // namespace
