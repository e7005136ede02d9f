// Gives each value to every subscriber.
//
//   weft::broadcast<quote> prices(1024);
//   auto feed = prices.subscribe();
//   prices.send(latest);
//   if (auto next = feed.recv()) show(*next);
#pragma once

#include <cstddef>
#include <memory>
#include <system_error>
#include <utility>
#include <weft/detail/broadcast_core.hpp>
#include <weft/result.hpp>
#include <weft/select.hpp>

namespace weft {

/// What only a subscription can fail with.
enum class broadcast_errc {
  lagged = 1,  ///< It fell behind, and has missed values.
};

/// Found by std::error_code's constructor.
std::error_code make_error_code(broadcast_errc code) noexcept;

}  // namespace weft

/// Lets a broadcast_errc convert to a std::error_code.
template <>
struct std::is_error_code_enum<weft::broadcast_errc> : std::true_type {};

namespace weft {

/// Receives a copy of each value that is sent after it was made, in order. It is for one fiber at a time, and may
/// outlive its broadcast.
template <class T>
class subscription {
 public:
  subscription() noexcept = default;
  /// For weft's own use.
  explicit subscription(detail::broadcast_cursor cursor) noexcept : cursor_(std::move(cursor)) {}

  /// Waits for the next value. If that has been dropped, it gives broadcast_errc::lagged once, and then goes on from
  /// the oldest that is kept. When the broadcast is closed and all is received, it gives errc::closed. If a copy of
  /// a value throws, the next call gives that value.
  [[nodiscard]] result<T> recv() { return cursor_.copy_of<T>(cursor_.recv()); }
  /// Fails with errc::would_block instead of waiting.
  [[nodiscard]] result<T> try_recv() { return cursor_.copy_of<T>(cursor_.try_recv()); }

 private:
  friend struct detail::access;

  detail::broadcast_cursor& cursor() noexcept { return cursor_; }

  detail::broadcast_cursor cursor_;
};

/// A handle: copies are the same broadcast, and the end of the last closes it. Any fiber or thread may call any member.
/// A value is kept until every subscriber has received it, or `capacity` newer ones have been sent.
template <class T>
class broadcast {
 public:
  /// What subscribe() gives.
  using subscription = weft::subscription<T>;

  /// Throws std::invalid_argument unless `capacity` is from 1 to 2^30. Room is allocated as values are sent.
  explicit broadcast(std::size_t capacity) : sender_(std::make_shared<detail::broadcast_sender>(capacity)) {}
  /// The same broadcast. A move is a copy too.
  broadcast(const broadcast&) noexcept = default;
  /// Lets go of the one that it was.
  broadcast& operator=(const broadcast&) noexcept = default;

  /// Never waits, however slow a subscriber is. It fails only with errc::closed.
  result<void> send(T value) const { return sender_->core->send(std::make_shared<const T>(std::move(value))); }
  /// It starts with the next value that is sent.
  [[nodiscard]] subscription subscribe() const noexcept {
    return subscription(detail::broadcast_cursor(sender_->core));
  }
  /// Closing twice is fine.
  void close() const noexcept { sender_->core->close(); }
  /// How many subscriptions exist.
  std::size_t subscribers() const noexcept { return sender_->core->subscribers(); }

 private:
  std::shared_ptr<detail::broadcast_sender> sender_;
};

namespace detail {

template <class T, class Handler>
struct subscription_argument : single_case {
  void aim(select_case* cases) { detail::aim(*cases, select_case::kind::subscription, &cursor, &taken); }
  void finish(std::size_t /*position*/, transfer_state /*state*/) { call_handler(handler, cursor.copy_of<T>(taken)); }

  broadcast_cursor& cursor;
  Handler handler;
  result<shared_value> taken{};
};

}  // namespace detail

/// A case of select, which calls `handler(result<T>)` with what recv() would have given.
template <class T, class Handler = detail::no_handler>
[[nodiscard]] auto on_recv(subscription<T>& from, Handler handler = {}) {
  return detail::subscription_argument<T, Handler>{{}, detail::access::cursor(from), std::move(handler)};
}

}  // namespace weft
