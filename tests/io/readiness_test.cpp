#include <sys/eventfd.h>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using weft::wait_readable;
using weft::wait_writable;
using weft::detail::scoped_fd;

AT_EACH_WORKER_COUNT(readiness);

TEST_P(readiness, is_what_poll_would_say) {
  on_fiber_and_thread([] {
    const scoped_fd regular(open("/proc/self/exe", O_RDONLY)), counter(eventfd(1, 0));
    for (int twice = 0; twice < 2; ++twice) EXPECT_TRUE(wait_readable(regular.get()) && wait_readable(counter.get()));
    EXPECT_EQ(fcntl(counter.get(), F_GETFL) & O_NONBLOCK, 0);
    for (const int bad : {-1, 999, INT_MAX}) EXPECT_EQ(wait_writable(bad).error(), std::errc::bad_file_descriptor);
    const weft::deadline passed(0s);
    EXPECT_EQ(wait_readable(counter.get()).error(), timed_out);
  });
}

TEST_P(readiness, comes_with_a_hang_up_to_every_waiter) {
  const auto [reader, writer] = plain_pipe::open();
  const scoped_fd closer(reader);
  auto wait = [&] { EXPECT_TRUE(wait_readable(closer.get())); };
  std::vector<weft::task<>> fibers(8);
  for (auto& fiber : fibers) fiber = spawn_parked(*pool, wait);
  const std::jthread thread = thread_parked(wait);
  close(writer);
  for (auto& fiber : fibers) fiber.get();
}

TEST_P(readiness, serves_a_reader_and_a_writer_of_one_descriptor) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const scoped_fd near(ends[0]), far(ends[1]);
  fan_out(*pool, 4, [&](int role) {
    const int fd = ends[role / 2];
    std::vector<char> block(role % 2 ? 100'000 : 30'000);
    for (long left = scaled(100) * 1'000'000L; left > 0;) {
      ASSERT_TRUE(role % 2 ? wait_writable(fd) : wait_readable(fd));
      const long count =
          role % 2 ? write(fd, block.data(), std::min<long>(block.size(), left)) : read(fd, block.data(), block.size());
      ASSERT_GT(count, 0);
      left -= count;
    }
  });
}

TEST_P(readiness, leaves_an_owned_socket_its_registration) {
  connection link;
  auto reader = spawn_parked(*pool, [&] { return read_text(link.near); });
  pool->run([&] {
    const weft::deadline limit(1ms);
    EXPECT_EQ(wait_readable(link.near.native_handle()).error(), timed_out);
  });
  for (int round = 0; round < 3; ++round) {
    link.far.write_all("again").value();
    EXPECT_EQ(reader.get(), "again");
    reader = spawn_parked(*pool, [&] { return read_text(link.near); });
  }
}

TEST_P(readiness, survives_the_descriptor_being_adopted) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  auto waiter = spawn_parked(*pool, [&] { return wait_readable(ends[0]); });
  auto near = weft::unix_stream::adopt(ends[0]).value(), far = weft::unix_stream::adopt(ends[1]).value();
  const auto writer = spawn_parked(*pool, [&] { flood(near); });
  far.write_all("!").value();
  EXPECT_TRUE(waiter.get());
}

struct readiness_on_one : on_workers<1> {};

TEST_F(readiness_on_one, is_noticed_by_a_busy_worker) {
  const plain_pipe line;
  auto waiter = spawn_parked(*pool, [&] { return wait_readable(line.reader.get()); });
  pool->run([&] {
    ASSERT_EQ(write(line.writer.get(), "!", 1), 1);
    while (!waiter.done()) this_fiber::yield();
  });
  EXPECT_TRUE(waiter.get());
}

}  // namespace
