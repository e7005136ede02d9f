#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using weft::buffered_reader;
using weft::errc;

/// Gives its text in random pieces, with timeouts in between if `flaky`.
struct scripted_stream {
  weft::result<std::size_t> read(weft::mutable_buffer into) {
    if (flaky && random.one_in(3)) return timed_out;
    if (position == text.size()) return errc::closed;
    const std::size_t wanted = std::min<std::size_t>(into.size(), 1 + random.below(40));
    const std::size_t count = text.copy(reinterpret_cast<char*>(into.data()), wanted, position);
    position += count;
    return count;
  }

  std::string text;
  bool flaky = false;
  dice random = dice();
  std::size_t position = 0;
};

std::string shown(const weft::result<std::string>& line) { return line ? *line : "[" + line.error().message() + "]"; }

TEST(buffered_reader, strips_either_line_end_and_tells_how_the_stream_ended) {
  scripted_stream stream{"one\r\n\ntwo\r\r\nrest"};
  buffered_reader reader(stream);
  for (const char* expected : {"one", "", "two\r"}) EXPECT_EQ(shown(reader.read_line(SIZE_MAX)), expected);
  EXPECT_EQ(reader.read_line(99).error(), errc::truncated);
  std::array<char, 5> too_much;
  EXPECT_EQ(reader.read_exact(too_much).error(), errc::truncated);
  EXPECT_EQ(reader.buffered(), "rest");
  EXPECT_EQ(read_text(reader), "rest");
  EXPECT_EQ(reader.read_line(99).error(), errc::closed);
  EXPECT_THROW(static_cast<void>(reader.read_until("", 9)), std::invalid_argument);
}

TEST(buffered_reader, takes_a_line_of_exactly_max_and_keeps_one_that_is_longer) {
  for (const char* text : {"1234\n12345\n1234\rx\n", "1234\r\n12345\r\n1234\rx\n"}) {
    scripted_stream stream{text};
    buffered_reader reader(stream, 1);
    EXPECT_EQ(shown(reader.read_line(4)), "1234");
    EXPECT_EQ(reader.read_line(4).error(), errc::too_long);
    EXPECT_EQ(shown(reader.read_line(5)), "12345");
    EXPECT_EQ(reader.read_line(4).error(), errc::too_long);
  }
}

weft::result<std::string> read_record(buffered_reader& from, std::size_t size, const std::string& end,
                                      std::size_t max) {
  if (!end.empty()) return end == "--|" ? from.read_until(end, max) : from.read_line(max);
  std::string exact(size, ' ');
  const weft::result<void> filled = from.read_exact(exact);
  return filled ? weft::result<std::string>(exact) : filled.error();
}

TEST(buffered_reader, loses_nothing_to_timeouts_however_the_text_is_cut_up) {
  dice random;
  for (int round = 0; round < 300; ++round) {
    const std::array<std::string, 4> ends{"\n", "\r\n", "--|", ""};
    std::vector<std::pair<std::string, std::string>> records(30);
    scripted_stream stream{.text = {}, .flaky = true, .random = dice(round)};
    for (auto& [text, end] : records) {
      for (int length = random.below(random.one_in(5) ? 300 : 9); length > 0; --length) text += "ab-"[random.below(3)];
      stream.text += text + (end = ends[random.below(4)]);
    }
    buffered_reader reader(stream, 1 + random.below(64));
    for (const auto& [text, end] : records) {
      weft::result<std::string> got = timed_out;
      while (got.error() == timed_out) got = read_record(reader, text.size(), end, text.size() + random.below(2));
      ASSERT_EQ(shown(got), text);
    }
  }
}

TEST(buffered_reader, reads_ahead_as_far_as_before_after_an_interrupted_read_exact) {
  connection link;
  buffered_reader reader(link.near);
  std::array<char, 2> two;
  link.far.write_all("a").value();
  weft::wait_readable(link.near.native_handle()).value();
  {
    const weft::deadline limit(5ms);
    EXPECT_EQ(reader.read_exact(two).error(), timed_out);
  }
  link.far.write_all("bcdef").value();
  reader.read_exact(two).value();
  EXPECT_EQ(reader.buffered(), "cdef");
}

AT_EACH_WORKER_COUNT(buffered_socket);

TEST_P(buffered_socket, cannot_be_grown_past_max_by_a_line_that_never_ends) {
  connection link;
  const auto writer = pool->spawn([&] { flood(link.far); });
  buffered_reader reader(link.near);
  for (int again = 0; again < 3; ++again) EXPECT_EQ(reader.read_line(1'000'000).error(), errc::too_long);
  EXPECT_LE(reader.buffered().size(), 1'000'002);
}

TEST_P(buffered_socket, is_interrupted_even_with_a_line_at_hand) {
  connection link;
  link.far.write_all("a\nb\n").value();
  buffered_reader reader(link.near);
  EXPECT_EQ(shown(reader.read_line(9)), "a");
  on_fiber_and_thread([&] {
    const weft::deadline passed(0s);
    EXPECT_EQ(reader.read_line(9).error(), timed_out);
  });
  EXPECT_EQ(shown(reader.read_line(9)), "b");
}

}  // namespace
