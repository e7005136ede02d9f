// asio_stream_test.cpp runs TLS and WebSocket over it.
#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

struct duplex : on_any_workers {
  void TearDown() override {
    ends = {};
    on_any_workers::TearDown();
  }

  std::pair<weft::unix_stream, weft::unix_stream> ends = weft::unix_stream::pair().value();
  weft::duplex_stream line{ends.first};
  weft::unix_stream& peer = ends.second;
  const std::string large = std::string(4 << 20, 'x');
};
INSTANTIATE_TEST_SUITE_P(, duplex, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(duplex, reads_and_replies_while_a_write_is_stuck_and_splits_nothing) {
  auto writer = spawn_parked(*pool, [&] { return line.write_all(large); });
  auto reader = pool->spawn([&] {
    line.reading([&] { line.write_all(read_text(line) + "-pong").value(); }).value();
    return read_text(line);
  });
  peer.write_all("ping").value();
  std::string received(large.size() + 9, ' ');
  peer.read_exact(received).value();
  EXPECT_TRUE(received == large + "ping-pong");
  peer.close();
  EXPECT_TRUE(writer.get());
  EXPECT_EQ(reader.get(), "[closed]");
}

TEST_P(duplex, goes_on_reading_from_a_peer_that_writes_all_before_it_reads) {
  auto writer = spawn_parked(*pool, [&] { return line.write_all(large); });
  auto reader = pool->spawn([&] {
    return line.reading([&] {
      line.write_all("reply").value();
      for (std::size_t left = large.size(); left > 0;) left -= read_text(line).size();
    });
  });
  EXPECT_TRUE(peer.write_all(large));
  EXPECT_TRUE(reader.get());
}

TEST_P(duplex, stops_reading_from_a_peer_that_takes_no_replies) {
  std::atomic<std::size_t> replied = 0;
  const auto flooder = pool->spawn([&] { flood(peer); });
  pool->run([&] {
    const weft::deadline limit(50ms);
    static_cast<void>(line.reading([&] {
      for (std::array<char, 4096> buffer; line.read(buffer);) replied += line.write(buffer).value();
    }));
  });
  EXPECT_LT(replied, 2 * ends.first.send_buffer_size().value() + (128 << 10));
}

TEST_P(duplex, keeps_the_rest_of_an_interrupted_write_and_takes_no_more_meanwhile) {
  auto writer = spawn_parked(*pool, [&] { return line.write_all(large); });
  writer.cancel();
  EXPECT_EQ(writer.get().error(), canceled);
  {
    const weft::deadline limit(1ms);
    EXPECT_EQ(line.write_all("more").error(), timed_out);
  }
  auto ender = pool->spawn([&] { return line.shutdown_write(); });
  std::string received(large.size(), ' ');
  EXPECT_TRUE(peer.read_exact(received) && ender.get());
  EXPECT_EQ(read_text(peer), "[closed]");
}

TEST_P(duplex, counts_what_an_interrupted_write_has_kept) {
  auto writer = spawn_parked(*pool, [&] { return line.write(large); });
  writer.cancel();
  EXPECT_EQ(writer.get().value_or(0), large.size());
}

TEST_P(duplex, releases_a_writer_whose_bytes_another_call_has_sent) {
  // A Unix socket takes more as soon as there is room, but is writable only once three quarters are free.
  std::string piece(4096, 'x');
  while (send(ends.first.native_handle(), piece.data(), piece.size(), 0) > 0) continue;
  auto writer = spawn_parked(*pool, [&] { return line.write_all("last"); });
  for (int i = 0; i < 2; ++i) peer.read_exact(piece).value();
  line.reading([] {}).value();
  EXPECT_TRUE(writer.get());
}

TEST_P(duplex, reports_a_reset_to_its_reader_although_a_send_saw_it_first) {
  connection link;
  weft::duplex_stream over_tcp(link.near);
  link.far.abort();
  weft::wait_readable(link.near.native_handle()).value();
  EXPECT_EQ(over_tcp.write_all("late").error(), std::errc::connection_reset);
  EXPECT_EQ(read_text(over_tcp), "[Connection reset by peer]");
}

TEST_P(duplex, names_a_nested_reading) {
  EXPECT_DEATH(static_cast<void>(line.reading([&] { static_cast<void>(line.reading([] {})); })), "inside another");
}

TEST_P(duplex, fails_its_writers_when_the_peer_goes) {
  auto writer = spawn_parked(*pool, [&] { return line.write_all(large); });
  peer.close();
  EXPECT_FALSE(writer.get());
  EXPECT_FALSE(line.write_all("later"));
}

}  // namespace
