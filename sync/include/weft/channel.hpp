// A queue between fibers, or threads, that makes them wait for each other.
//
//   weft::channel<int> numbers(16);
//   weft::go([numbers] {
//     for (int i = 0; i < 3; ++i) numbers.send(i);
//     numbers.close();
//   });
//   for (int n : numbers) std::printf("%d\n", n);
#pragma once

#include <cstddef>
#include <iterator>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>
#include <weft/detail/access.hpp>
#include <weft/detail/channel_core.hpp>
#include <weft/detail/misuse.hpp>
#include <weft/result.hpp>

namespace weft {

/// The capacity of a channel whose senders never wait.
inline constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

/// A handle: copies are the same channel, which lives as long as any of them. Any number may send and receive, and
/// waiters are served in order. T is moved under the channel's lock, so its move constructor must not wait. Its
/// destructor may.
template <class T>
class channel {
  static_assert(std::is_move_constructible_v<T> && !std::is_reference_v<T> && !std::is_const_v<T>,
                "a channel carries movable values");

 public:
  /// What it carries.
  using value_type = T;
  class iterator;

  /// A rendezvous: a send waits for a receiver.
  channel() : channel(0) {}
  /// Holds up to `capacity` values, and takes memory only for those that it holds.
  explicit channel(std::size_t capacity) : core_(detail::make_channel(detail::element_type_of<T>, capacity)) {}

  /// Fails with errc::closed, or when interrupted. A send that fails leaves the value with the caller.
  result<void> send(T&& value) const {
    detail::channel_core& to = core();
    if constexpr (std::is_nothrow_move_constructible_v<T>) {
      if (const auto [slot, lock] = detail::channel_lock_room(to); slot) {
        detail::move_to_slot<T>(slot, std::addressof(value));
        return lock->unlock(), result<void>();
      }
    }
    return detail::channel_send(to, std::addressof(value));
  }
  /// Sends a copy.
  result<void> send(const T& value) const { return send(T(value)); }

  /// After close(), gives what is buffered and then errc::closed.
  [[nodiscard]] result<T> recv() const { return receive<wait_for_value>(); }

  /// As send() and recv(), but they fail with errc::would_block instead of waiting, and are never interrupted.
  [[nodiscard]] result<void> try_send(T&& value) const {
    return detail::channel_try_send(core(), std::addressof(value));
  }
  /// @overload
  [[nodiscard]] result<void> try_send(const T& value) const { return try_send(T(value)); }
  /// As recv(), in the way of try_send().
  [[nodiscard]] result<T> try_recv() const { return receive<detail::channel_try_recv>(); }

  /// Wakes every waiter. Closing twice is fine.
  void close() const noexcept { detail::channel_close(core()); }
  /// It may still hold values.
  bool is_closed() const noexcept { return detail::channel_is_closed(core()); }

  /// The number of buffered values.
  std::size_t size() const noexcept { return detail::channel_size(core()); }
  /// Zero for a rendezvous.
  std::size_t capacity() const noexcept { return detail::channel_capacity(core()); }

  /// `for (auto value : ch)` moves values out until the channel is closed and drained, or the fiber is interrupted.
  iterator begin() const { return iterator(*this); }
  /// See begin().
  std::default_sentinel_t end() const noexcept { return {}; }

  /// Whether both are handles of one channel.
  bool operator==(const channel&) const = default;

 private:
  friend struct detail::access;

  detail::channel_core& core() const noexcept {
    if (!core_) detail::misuse("use of a channel that was moved from");
    return *core_;
  }

  static result<void> wait_for_value(detail::channel_core& from, void* received) {
    if constexpr (std::is_nothrow_move_constructible_v<T>) {
      detail::spent_element spent;
      if (const auto [slot, lock] = std::is_trivially_destructible_v<T> ? detail::channel_lock_value(from)
                                                                        : detail::channel_lock_value(from, spent);
          slot) {
        detail::move_to_result<T>(received, slot);
        return lock->unlock(), result<void>();
      }
    }
    return detail::channel_recv(from, received);
  }

  template <result<void> (*How)(detail::channel_core&, void*)>
  result<T> receive() const {
    result<T> received = detail::failure{};
    if (const result<void> status = How(core(), &received); !status) received.fail(status);
    return received;
  }

  std::shared_ptr<detail::channel_core> core_;
};

/// An input iterator, each step of which is a recv().
template <class T>
class channel<T>::iterator {
 public:
  /// What the channel carries.
  using value_type = T;
  /// As std::input_iterator asks.
  using difference_type = std::ptrdiff_t;

  /// Receives the first value.
  explicit iterator(channel source) : source_(std::move(source)) { ++*this; }

  /// The value, to be moved from.
  T&& operator*() const noexcept { return *std::move(current_); }
  /// Receives the next.
  iterator& operator++() {
    current_.fail({});
    static_cast<void>(wait_for_value(source_.core(), &current_));
    return *this;
  }
  /// @overload
  void operator++(int) { ++*this; }
  /// Whether the last receive failed.
  bool operator==(std::default_sentinel_t) const noexcept { return !current_; }

 private:
  channel source_;
  mutable result<T> current_ = detail::failure{};
};

}  // namespace weft
