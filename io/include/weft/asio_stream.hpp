// Makes a weft stream into Asio's SyncReadStream and SyncWriteStream, so that Boost.Beast runs on fibers.
//
//   weft::asio_stream stream(std::move(connection));
//   boost::beast::http::read(stream, buffer, request, error);
#pragma once

// clang-format off
#include <utility>  // Asio 1.74 uses it without including it
// clang-format on

#include <array>
#include <atomic>
#include <boost/asio/buffer.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/system/system_error.hpp>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <system_error>
#include <type_traits>
#include <weft/buffer.hpp>
#include <weft/result.hpp>

namespace weft {
namespace detail {

/// Boost's form of a standard category, which Boost itself has only in later versions.
class asio_category final : public boost::system::error_category {
 public:
  /// Null if there is no memory. They are never destroyed. If two threads each make one, the two compare equal.
  static const asio_category* of(const std::error_category& inner) noexcept {
    static std::atomic<const asio_category*> all{nullptr};
    for (const asio_category* each = all.load(); each; each = each->next_)
      if (each->inner_ == inner) return each;
    auto* const made = new (std::nothrow) asio_category(inner);
    while (made && !all.compare_exchange_weak(made->next_, made)) continue;
    return made;
  }

  const char* name() const noexcept override { return inner_.name(); }
  using error_category::message;
  std::string message(int code) const override { return inner_.message(code); }

 private:
  explicit asio_category(const std::error_category& inner) noexcept
      : error_category(reinterpret_cast<std::uintptr_t>(&inner)), inner_(inner) {}

  const std::error_category& inner_;
  const asio_category* next_ = nullptr;
};

/// Never run and never destroyed. Layers above ask for an executor even when all their calls are synchronous.
inline boost::asio::io_context& idle_io_context() {
  static auto* const context = new boost::asio::io_context;
  return *context;
}

}  // namespace detail

/// The code that an asio_stream gives when its stream fails with `error`. A clean end is asio::error::eof, a deadline
/// asio::error::timed_out, a cancel asio::error::operation_aborted, and the kernel's errors are Asio's own too. Any
/// other keeps its value and message, so a TLS stream that was cut gives `to_asio_error(errc::truncated)`.
inline boost::system::error_code to_asio_error(std::error_code error) noexcept {
  if (!error) return {};
  if (error == errc::closed) return boost::asio::error::eof;
  if (error.category() == std::generic_category() || error.category() == std::system_category())
    return {error.value(), boost::system::system_category()};
  const detail::asio_category* const category = detail::asio_category::of(error.category());
  if (!category) return boost::asio::error::no_memory;
  return {error.value(), *category};
}

/// Owns its stream when it is made from an rvalue, and borrows it when it is made from an lvalue. Its errors are those
/// of to_asio_error().
template <class Stream>
class asio_stream {
 public:
  /// It is its own lowest layer.
  using lowest_layer_type = asio_stream;
  /// That of an io_context which never runs.
  using executor_type = boost::asio::io_context::executor_type;

  /// Takes or borrows `stream`.
  explicit asio_stream(Stream stream) noexcept : stream_(std::forward<Stream>(stream)) {}

  /// The weft stream.
  std::remove_reference_t<Stream>& stream() noexcept { return stream_; }
  /// Itself, as Asio's TLS asks.
  lowest_layer_type& lowest_layer() noexcept { return *this; }
  /// @overload
  const lowest_layer_type& lowest_layer() const noexcept { return *this; }
  /// Nothing that is posted to it ever runs.
  executor_type get_executor() const { return detail::idle_io_context().get_executor(); }
  /// Closes the weft stream.
  void close() noexcept { stream_.close(); }

  /// Reads into the first buffer that isn't empty.
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, boost::system::error_code& error) {
    std::span<char> into;
    for (auto it = boost::asio::buffer_sequence_begin(buffers);
         into.empty() && it != boost::asio::buffer_sequence_end(buffers); ++it) {
      const boost::asio::mutable_buffer piece = *it;
      into = {static_cast<char*>(piece.data()), piece.size()};
    }
    return report(stream_.read(into), error);
  }

  /// Writes from up to 64 buffers, in one system call.
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, boost::system::error_code& error) {
    std::array<const_buffer, 64> pieces;
    std::size_t count = 0;
    for (auto it = boost::asio::buffer_sequence_begin(buffers);
         count < pieces.size() && it != boost::asio::buffer_sequence_end(buffers); ++it) {
      const boost::asio::const_buffer piece = *it;
      if (piece.size() > 0) pieces[count++] = std::span(static_cast<const char*>(piece.data()), piece.size());
    }
    return report(stream_.write(std::span<const const_buffer>(pieces.data(), count)), error);
  }

  /// These throw boost::system::system_error, as Asio's own do.
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers) {
    boost::system::error_code error;
    return checked(read_some(buffers, error), error);
  }
  /// @overload
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    boost::system::error_code error;
    return checked(write_some(buffers, error), error);
  }

  /// How Beast's WebSocket ends a connection: the server ends its side first, and each reads to the end.
  friend void teardown(boost::beast::role_type role, asio_stream& self, boost::system::error_code& error) {
    result<std::size_t> got = 0U;
    if (role == boost::beast::role_type::server) static_cast<void>(self.stream_.shutdown_write());
    for (std::array<char, 1024> discarded; got;) got = self.stream_.read(discarded);
    if (role == boost::beast::role_type::client && got.error() == errc::closed)
      static_cast<void>(self.stream_.shutdown_write());
    // The WebSocket's own close frame has come, so nothing is missing even if TLS's close_notify is.
    const bool has_ended = got.error() == errc::closed || got.error() == errc::truncated;
    error = has_ended ? boost::system::error_code() : to_asio_error(got.error());
    self.close();
  }

 private:
  static std::size_t report(const result<std::size_t>& count, boost::system::error_code& error) noexcept {
    error = count ? boost::system::error_code() : to_asio_error(count.error());
    return count.value_or(0U);
  }

  static std::size_t checked(std::size_t count, const boost::system::error_code& error) {
    if (error) throw boost::system::system_error(error);
    return count;
  }

  Stream stream_;
};

/// An lvalue is borrowed, and an rvalue owned.
template <class Stream>
asio_stream(Stream&&) -> asio_stream<Stream>;

}  // namespace weft
