// Gathers small writes into large ones.
//
//   weft::buffered_writer writer(connection);
//   for (const auto& reply : replies) writer.write(reply).value();
//   writer.flush().value();
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <weft/buffer.hpp>
#include <weft/result.hpp>

namespace weft {

/// Borrows its stream, and is for one fiber at a time. After an interrupt, a call can simply be made again: no byte is
/// lost or doubled. The destructor never flushes, so it drops what is buffered.
class buffered_writer {
 public:
  /// The stream is anything with a `write` like tcp_stream's. `capacity` is how much is gathered.
  template <class Stream>
    requires requires(Stream& stream, const_buffer from) {
      { stream.write(from) } -> std::convertible_to<result<std::size_t>>;
    } && (!std::same_as<Stream, buffered_writer>)
  explicit buffered_writer(Stream& stream, std::size_t capacity = 16 << 10) noexcept
      : stream_(std::addressof(stream)),
        write_stream_(
            [](void* to, const_buffer from) -> result<std::size_t> { return static_cast<Stream*>(to)->write(from); }),
        flush_stream_([]([[maybe_unused]] void* to) -> result<void> {
          if constexpr (requires(Stream& own) {
                          { own.flush() } -> std::same_as<result<void>>;
                        })
            return static_cast<Stream*>(to)->flush();
          return {};
        }),
        capacity_(capacity > 0 ? capacity : 1) {}
  buffered_writer(const buffered_writer&) = delete;
  buffered_writer& operator=(const buffered_writer&) = delete;

  /// Takes all of the buffer and gives its size, or is interrupted and takes none. What doesn't fit goes to the stream.
  [[nodiscard]] result<std::size_t> write(const_buffer from);
  /// The same without the size.
  [[nodiscard]] result<void> write_all(const_buffer from) { return write(from).error(); }
  /// Writes what is buffered, and then calls the stream's own `flush` if it has one.
  [[nodiscard]] result<void> flush();

  /// What the stream has yet to take. It is valid until the next call.
  std::string_view buffered() const noexcept { return std::string_view(storage_).substr(begin_); }

 private:
  result<void> write_through(std::string_view& rest);
  result<void> write_buffered();

  void* stream_;
  result<std::size_t> (*write_stream_)(void*, const_buffer);
  result<void> (*flush_stream_)(void*);
  std::size_t capacity_;
  std::string storage_;
  std::size_t begin_ = 0;
};

}  // namespace weft
