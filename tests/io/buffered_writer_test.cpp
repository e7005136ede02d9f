#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

/// Takes a few bytes at a time, and fails now and then as an interrupt would.
struct fitful_stream {
  weft::result<std::size_t> write(weft::const_buffer from) {
    ++calls;
    if (is_fitful && random.below(3) == 0) return timed_out;
    const std::size_t count = is_fitful ? 1 + random.below(from.size()) : from.size();
    taken.append(reinterpret_cast<const char*>(from.data()), count);
    return count;
  }

  bool is_fitful;
  dice random{};
  std::string taken{};
  int calls = 0;
};

TEST(buffered_writer, gathers_and_never_flushes_in_its_destructor) {
  in_simulations([] {
    fitful_stream stream{false};
    {
      weft::buffered_writer writer(stream);
      for (const char* piece : {"a", "b", "c"}) EXPECT_EQ(writer.write(piece).value(), 1U);
      EXPECT_TRUE(writer.flush() && writer.flush() && writer.write("dropped"));
    }
    EXPECT_EQ(std::pair(stream.taken, stream.calls), std::pair(std::string("abc"), 1));
  });
}

TEST(buffered_writer, loses_and_doubles_no_byte_when_interrupted_calls_are_made_again) {
  fitful_stream stream{true};
  weft::buffered_writer writer(stream, 16);
  std::string all;
  for (int count = 0; count < 2000; ++count) {
    const std::string piece(stream.random.below(50), static_cast<char>('a' + count % 26));
    while (!writer.write(piece)) continue;
    all += piece;
  }
  while (!writer.flush()) continue;
  EXPECT_EQ(stream.taken, all);
}

TEST(pipe_stream, reports_either_end_and_raises_no_sigpipe) {
  auto [reader, writer] = weft::pipe_stream::pair().value();
  writer.write_all("abc").value();
  writer.close();
  std::array<char, 2> two;
  EXPECT_TRUE(reader.read_exact(two));
  EXPECT_EQ(reader.read_exact(two).error(), weft::errc::truncated);
  EXPECT_EQ(reader.read(two).error(), weft::errc::closed);
  writer = weft::pipe_stream::pair().value().second;
  EXPECT_EQ(writer.write("!").error(), std::errc::broken_pipe);
  EXPECT_EQ(weft::pipe_stream::adopt(weft::unix_stream::pair()->first.native_handle()).error(),
            std::errc::invalid_argument);
}

}  // namespace
