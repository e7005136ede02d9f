#include <sys/stat.h>

#include "tests/support/harness.hpp"

namespace {

using weft::file;

AT_EACH_WORKER_COUNT(files);

TEST_P(files, are_written_and_read_at_offsets) {
  on_fiber_and_thread([] {
    const temporary_folder folder;
    file data = file::open(folder.path / "data", O_RDWR | O_CREAT).value();
    constexpr std::uint64_t far = 5ULL << 30;
    EXPECT_TRUE(data.write_at("world", far) && data.write_at("hello", 0) && data.write_at("", 9) && data.sync());
    EXPECT_EQ(data.size().value(), far + 5);
    std::string text(8, ' ');
    EXPECT_EQ(data.read_at(text, far + 1).value(), 4);
    EXPECT_EQ(text, "orld    ");
    EXPECT_TRUE(data.resize(2));
    EXPECT_EQ(data.read_at(text, 0).value(), 2);
    EXPECT_EQ(data.read_at(text, 2).value(), 0);
    EXPECT_EQ(fcntl(data.native_handle(), F_GETFD), FD_CLOEXEC);
  });
}

TEST_P(files, report_their_errors) {
  on_fiber_and_thread([] {
    const temporary_folder folder;
    EXPECT_EQ(file::open(folder.path / "missing").error(), std::errc::no_such_file_or_directory);
    EXPECT_EQ(file::open(folder.path.string() + '\0' + "x").error(), std::errc::invalid_argument);
    file read_only = file::open(folder.path / "new", O_RDONLY | O_CREAT).value();
    EXPECT_EQ(read_only.write_at("x", 0).error(), std::errc::bad_file_descriptor);
    EXPECT_EQ(file::open("/dev/full", O_WRONLY).value().write_at("x", 0).error(), std::errc::no_space_on_device);
    EXPECT_EQ(file().sync().error(), std::errc::bad_file_descriptor);
    const weft::deadline passed(0s);
    EXPECT_EQ(read_only.size().error(), timed_out);
  });
}

TEST_P(files, are_interrupted_only_before_a_call_starts) {
  const temporary_folder folder;
  const std::string fifo = folder.path / "fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  weft::runtime narrow({.workers = workers, .blocking_threads = 1});
  file data = file::open(folder.path / "data", O_RDWR | O_CREAT).value();
  // Opening one end of a FIFO waits for the other, and takes the pool's only thread.
  auto started = narrow.spawn([&] { return file::open(fifo); });
  spin_until([&] { return narrow.stats().blocking.busy == 1; });
  started.cancel();

  auto write = [&] { return data.write_at("x", 0).error(); };
  auto cancelled = spawn_parked(narrow, write);
  cancelled.cancel();
  EXPECT_EQ(cancelled.get(), canceled);
  narrow.run([&] {
    const weft::deadline limit(1ms);
    EXPECT_EQ(write(), timed_out);
  });
  auto closed_meanwhile = spawn_parked(narrow, write);
  narrow.run([&] { data.close(); });

  EXPECT_FALSE(started.done());
  EXPECT_TRUE(file::open(fifo, O_WRONLY));
  EXPECT_TRUE(started.get());
  EXPECT_EQ(closed_meanwhile.get(), std::errc::bad_file_descriptor);
  EXPECT_EQ(std::filesystem::file_size(folder.path / "data"), 0);
}

}  // namespace
