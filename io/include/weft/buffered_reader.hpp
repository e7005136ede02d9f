// Reads lines and other delimited records from a stream.
//
//   weft::buffered_reader reader(connection);
//   while (auto line = reader.read_line(1024)) handle(*line);
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include <weft/buffer.hpp>
#include <weft/detail/descriptor_interest.hpp>
#include <weft/result.hpp>

namespace weft {

/// Borrows its stream, and is for one fiber at a time. A call that fails has consumed nothing, so after a timeout it
/// can simply be made again. If the stream ends part-way through a record the error is errc::truncated, and buffered()
/// has that part; if it ends between records, errc::closed.
class buffered_reader {
 public:
  /// The stream is anything with a `read` like tcp_stream's. `capacity` is how much is read ahead.
  template <class Stream>
    requires requires(Stream& stream, mutable_buffer into) {
      { stream.read(into) } -> std::convertible_to<result<std::size_t>>;
    } && (!std::same_as<Stream, buffered_reader>)
  explicit buffered_reader(Stream& stream, std::size_t capacity = 4096) noexcept
      : stream_(std::addressof(stream)),
        read_stream_([](void* from, mutable_buffer into) -> result<std::size_t> {
          return static_cast<Stream*>(from)->read(into);
        }),
        interest_of_stream_([](void* from) { return detail::read_interest_if_any(*static_cast<Stream*>(from)); }),
        capacity_(capacity > 0 ? capacity : 1) {}
  buffered_reader(const buffered_reader&) = delete;
  buffered_reader& operator=(const buffered_reader&) = delete;

  /// The next line without its "\n" or "\r\n", or errc::too_long if that is more than `max` bytes. The buffer grows
  /// only as far as `max` and the line's end need.
  [[nodiscard]] result<std::string> read_line(std::size_t max);
  /// The same for what comes before `delimiter`. Throws std::invalid_argument if that is empty.
  [[nodiscard]] result<std::string> read_until(std::string_view delimiter, std::size_t max);
  /// @overload
  [[nodiscard]] result<std::string> read_until(char delimiter, std::size_t max) {
    return read_until(std::string_view(&delimiter, 1), max);
  }
  /// At least one byte, unless the buffer is empty.
  [[nodiscard]] result<std::size_t> read(mutable_buffer into);
  /// Fills the buffer, which may be larger than the capacity.
  [[nodiscard]] result<void> read_exact(mutable_buffer into);

  /// What has been read ahead. It is valid until the next call.
  std::string_view buffered() const noexcept { return {storage_.data() + begin_, end_ - begin_}; }

  /// For on_readable.
  friend detail::descriptor_interest read_interest(const buffered_reader& self) {
    detail::descriptor_interest interest = self.interest_of_stream_(self.stream_);
    interest.is_ready = interest.is_ready || !self.buffered().empty();
    return interest;
  }

 private:
  result<std::size_t> find(std::string_view delimiter, std::size_t max);
  result<void> read_ahead(std::size_t most_held);
  result<std::size_t> read_some(mutable_buffer into);
  std::string take(std::size_t length, std::size_t consumed);
  void consume(std::size_t count) noexcept;

  void* stream_;
  result<std::size_t> (*read_stream_)(void*, mutable_buffer);
  detail::descriptor_interest (*interest_of_stream_)(void*);
  std::size_t capacity_;
  std::vector<char> storage_;
  std::size_t begin_ = 0, end_ = 0;
};

}  // namespace weft
