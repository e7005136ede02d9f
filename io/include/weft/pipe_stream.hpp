// Either end of a pipe.
//
//   auto [reader, writer] = weft::pipe_stream::pair().value();
#pragma once

#include <cstddef>
#include <utility>
#include <weft/buffer.hpp>
#include <weft/detail/socket.hpp>
#include <weft/result.hpp>

namespace weft {

/// Its calls wait and fail as a socket's do. A write whose reader has gone gives std::errc::broken_pipe, and raises no
/// SIGPIPE. One fiber may close it while others wait on it.
class pipe_stream {
 public:
  pipe_stream() noexcept = default;

  /// A new pipe: first the end to read from, and then the one to write to.
  [[nodiscard]] static result<std::pair<pipe_stream, pipe_stream>> pair() noexcept;
  /// Takes over an end of a pipe or FIFO, and makes it non-blocking, for every process that shares it. If it fails, the
  /// descriptor stays the caller's.
  [[nodiscard]] static result<pipe_stream> adopt(int fd) noexcept;

  /// Reads at least one byte, unless the buffer is empty. Gives errc::closed once every writer has closed its end.
  [[nodiscard]] result<std::size_t> read(mutable_buffer into) noexcept;
  /// Fills the buffer. Gives errc::closed if the stream ends before the first byte, and errc::truncated after it.
  [[nodiscard]] result<void> read_exact(mutable_buffer into) noexcept;
  /// Writes at least one byte, unless there is none to write.
  [[nodiscard]] result<std::size_t> write(const_buffer from) noexcept;
  /// After a failure the position in the stream is unknown: close it.
  [[nodiscard]] result<void> write_all(const_buffer from) noexcept;

  /// Fails its waiters, and every later call, with std::errc::bad_file_descriptor. Closing twice is fine.
  void close() noexcept { owner_.close(); }
  /// The same, because a pipe has one direction.
  [[nodiscard]] result<void> shutdown_write() noexcept { return close(), result<void>(); }
  /// False for one that is default-made, moved from or closed.
  bool is_open() const noexcept { return owner_.is_open(); }
  /// The descriptor, which is non-blocking and still belongs to this object, or -1.
  int native_handle() const noexcept { return owner_.native_handle(); }

  /// For on_readable.
  friend detail::descriptor_interest read_interest(const pipe_stream& self) noexcept {
    return read_interest(self.owner_);
  }

 private:
  detail::socket owner_;
};

}  // namespace weft
