#include <weft/asio.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "tests/support/harness.hpp"

namespace {

using weft::use_fiber;

struct asio_token : testing::Test {
  asio_token() { boost::asio::local::connect_pair(near, far); }
  ~asio_token() override { context.stop(); }

  boost::asio::io_context context;
  boost::asio::local::stream_protocol::socket near{context}, far{context};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> busy{context.get_executor()};
  std::array<std::jthread, 2> threads{std::jthread([this] { context.run(); }), std::jthread([this] { context.run(); })};
  weft::runtime one{{.workers = 1}};
  std::array<char, 4> bytes{};
};

TEST_F(asio_token, parks_the_fiber_and_gives_values_and_errors) {
  auto reader = spawn_parked(one, [&] { return boost::asio::async_read(near, boost::asio::buffer(bytes), use_fiber); });
  one.run([&] {
    EXPECT_TRUE(boost::asio::post(context, use_fiber));
    EXPECT_EQ(boost::asio::async_write(far, boost::asio::buffer("ping", 4), use_fiber).value(), 4U);
  });
  EXPECT_EQ(reader.get().value(), 4U);
  boost::asio::write(far, boost::asio::buffer("!", 1));
  far.close();
  EXPECT_EQ(boost::asio::async_read(near, boost::asio::buffer(bytes), use_fiber).error(), weft::errc::truncated);
  // A new pair, because after one read of the end Asio waits for an event that never comes.
  near.close();
  boost::asio::local::connect_pair(near, far);
  far.close();
  EXPECT_EQ(near.async_read_some(boost::asio::buffer(bytes), use_fiber).error(), weft::errc::closed);
  EXPECT_EQ(near.async_write_some(boost::asio::buffer(bytes), use_fiber).error(), std::errc::broken_pipe);
  const weft::deadline passed(0s);
  EXPECT_EQ(boost::asio::steady_timer(context, 1h).async_wait(use_fiber).error(), timed_out);
}

TEST_F(asio_token, passes_an_interrupt_on_where_asio_can_cancel_and_otherwise_waits_for_the_end) {
  auto reader = spawn_parked(one, [&] { return boost::asio::async_read(near, boost::asio::buffer(bytes), use_fiber); });
  reader.cancel();
#if BOOST_VERSION >= 107700
  EXPECT_EQ(reader.get().error(), canceled);
  fan_out(one, 50, [&](int id) {
    boost::asio::steady_timer timer(context, id % 2 ? 1h : 500us);
    const weft::deadline limit(500us);
    const auto waited = timer.async_wait(use_fiber);
    EXPECT_TRUE(waited.error() == timed_out || (waited && id % 2 == 0));
  });
#else
  boost::asio::write(far, boost::asio::buffer("late", 4));
  EXPECT_EQ(reader.get().value(), 4U);
#endif
}

TEST_F(asio_token, ends_when_the_operation_is_dropped) {
  std::optional<boost::asio::io_context> never_run(std::in_place);
  auto poster = spawn_parked(one, [&] { return boost::asio::post(*never_run, use_fiber); });
  never_run.reset();
  EXPECT_EQ(poster.get().error(), canceled);
}

}  // namespace
