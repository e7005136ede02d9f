// Lets one fiber read while others write, through layers that aren't made for that, such as TLS and WebSocket, where a
// read may write a pong or a new key.
//
//   weft::duplex_stream line(connection);
//   websocket::stream<weft::asio_stream<weft::duplex_stream&>> socket(line);
//
//   line.reading([&] { socket.read(buffer, error); });    // on one fiber
//   line.writing([&] { socket.write(message, error); });  // on any others
//
// The layers run under a lock, which a reader gives up only while it waits for the socket. What they write is kept, so
// a write never waits in the middle of a frame, and a reader goes on reading however full the socket is.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <weft/buffer.hpp>
#include <weft/deadline.hpp>
#include <weft/detail/linked_list.hpp>
#include <weft/detail/socket.hpp>
#include <weft/mutex.hpp>
#include <weft/result.hpp>
#include <weft/semaphore.hpp>

namespace weft {

/// Borrows a tcp_stream or a unix_stream, and is a stream itself.
class duplex_stream {
 public:
  /// `socket` must outlive it.
  explicit duplex_stream(detail::stream_socket& socket) : socket_(socket) {}
  duplex_stream(const duplex_stream&) = delete;
  duplex_stream& operator=(const duplex_stream&) = delete;

  /// Calls `f`, which may read and write through the layers. Readers take turns. Handshakes belong here too.
  /// It fails only if it is interrupted before `f` is called.
  template <std::invocable F>
  [[nodiscard]] result<void> reading(F&& f) {
    refuse_nesting();
    const result<semaphore::permit> turn = readers_.acquire();
    if (!turn) return turn.error();
    const section inside(*this, true);
    f();
    return {};
  }

  /// Calls `f`, which may write through the layers but not read, and then waits until the socket has taken all that it
  /// wrote. That is held in memory meanwhile. An interrupt comes either before `f` is called, or in that wait, and
  /// then the rest goes out with later calls.
  /// A read in `f` fails with std::errc::operation_not_permitted. So a WebSocket's close() sends its frame from here
  /// and then gives that error, and the peer's answer ends the reader.
  template <std::invocable F>
  [[nodiscard]] result<void> writing(F&& f) {
    const section inside(*this, false);
    if (const result<void> room = await_room(); !room) return room;
    f();
    return send_until(queued_);
  }

  /// What the layers call. Outside the two above, each is a `reading` or a `writing` of its own.
  [[nodiscard]] result<std::size_t> read(mutable_buffer into);
  /// Succeeds once the bytes are kept, even if the wait to send them is interrupted.
  [[nodiscard]] result<std::size_t> write(std::span<const const_buffer> pieces);
  /// @overload
  [[nodiscard]] result<std::size_t> write(const_buffer from) { return write(std::span(&from, 1)); }
  /// As write(), which always takes everything.
  [[nodiscard]] result<void> write_all(const_buffer from);
  /// Waits until the socket has taken all that is kept.
  [[nodiscard]] result<void> flush() { return write_all({}); }
  /// Sends what is kept first.
  [[nodiscard]] result<void> shutdown_write();
  /// Closes the socket. What is kept is lost.
  void close() noexcept { socket_.close(); }

  /// For on_readable.
  friend detail::descriptor_interest read_interest(const duplex_stream& self) noexcept {
    return read_interest(self.socket_);
  }

 private:
  /// Holds the lock on the layers.
  class section {
   public:
    section(duplex_stream& line, bool may_read) noexcept : line_(line) { line.enter(may_read); }
    section(const section&) = delete;
    section& operator=(const section&) = delete;
    ~section() { line_.leave(); }

   private:
    duplex_stream& line_;
  };

  /// Another caller may send its bytes while the socket isn't writable enough to raise an event, and then rings it.
  struct waiting_writer {
    detail::list_hook<waiting_writer> hook;
    std::uint64_t mark;
    deadline& bell;
  };

  void refuse_nesting() const noexcept;
  void enter(bool may_read) noexcept;
  void leave() noexcept;
  bool is_inside() const noexcept;
  template <class Wait>
  auto unlocked(Wait wait) noexcept;

  void send_what_fits() noexcept;
  result<void> send_until(std::uint64_t mark) noexcept;
  result<void> await_room() noexcept;

  detail::stream_socket& socket_;
  semaphore readers_{1};
  mutex lock_;
  detail::atomic<const detail::fiber*> holder_{nullptr};
  bool may_read_ = false;

  std::string outbox_;                   // ends with what has yet to be sent
  std::uint64_t queued_ = 0, sent_ = 0;  // bytes, since the start
  std::uint64_t last_reply_end_ = 0;     // replies are what readers write
  std::size_t unsent_replies_ = 0;
  result<void> send_status_;
  detail::linked_list<waiting_writer> writers_;
};

}  // namespace weft
