// The part of a broadcast that doesn't depend on the type of its values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <weft/detail/wait_list.hpp>
#include <weft/result.hpp>

namespace weft::detail {

/// Values are shared, so that no user's code runs under the lock.
using shared_value = std::shared_ptr<const void>;

class broadcast_core {
 public:
  explicit broadcast_core(std::size_t capacity);
  ~broadcast_core() { waiters_.retire(lock_); }

  result<void> send(shared_value value);
  void close() noexcept;
  std::size_t subscribers() noexcept;

 private:
  friend class broadcast_cursor;

  struct slot {
    shared_value value;
    std::size_t cursors;
  };

  slot& slot_at(std::uint64_t position) noexcept { return ring_[position % capacity_]; }
  /// How many subscribers would receive that value next. Those that have lagged are counted at the oldest.
  std::size_t& cursors_at(std::uint64_t position) noexcept {
    return position == sent_ ? caught_up_ : slot_at(position).cursors;
  }
  bool is_oldest_unwanted() noexcept { return oldest_ != sent_ && slot_at(oldest_).cursors == 0; }

  const std::size_t capacity_;
  spin_lock lock_;
  bool is_closed_ = false;
  std::size_t subscribers_ = 0;
  std::size_t caught_up_ = 0;
  std::uint64_t oldest_ = 0;  // of the values that are kept
  std::uint64_t sent_ = 0;
  std::deque<slot> ring_;  // it grows to the capacity, and moves no slot in doing so
  wait_list waiters_;
};

/// One subscriber's position.
class broadcast_cursor {
 public:
  broadcast_cursor() noexcept = default;
  explicit broadcast_cursor(std::shared_ptr<broadcast_core> source) noexcept;
  broadcast_cursor(broadcast_cursor&&) noexcept = default;
  broadcast_cursor& operator=(broadcast_cursor&& other) noexcept;
  ~broadcast_cursor();

  result<shared_value> recv() noexcept;
  result<shared_value> try_recv() noexcept;
  /// A copy of what one of those gave. If copying throws, they give the same value again.
  template <class T>
  result<T> copy_of(const result<shared_value>& taken) try {
    return taken.transform([](const shared_value& value) { return *static_cast<const T*>(value.get()); });
  } catch (...) {
    uncopied_ = *taken;
    throw;
  }

  // For select.
  wait_seat seat() const noexcept;
  /// try_recv(), for a caller that holds the seat's lock.
  result<shared_value> take() noexcept;

 private:
  broadcast_core& core() const noexcept;

  std::shared_ptr<broadcast_core> core_;
  std::uint64_t next_ = 0;
  shared_value uncopied_;
};

/// Shared by the copies of a broadcast, and not by its subscriptions.
struct broadcast_sender {
  explicit broadcast_sender(std::size_t capacity) : core(std::make_shared<broadcast_core>(capacity)) {}
  broadcast_sender(const broadcast_sender&) = delete;
  broadcast_sender& operator=(const broadcast_sender&) = delete;
  ~broadcast_sender() { core->close(); }

  const std::shared_ptr<broadcast_core> core;
};

}  // namespace weft::detail
