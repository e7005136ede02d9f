// The part of a channel that doesn't depend on its element type, and is compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <weft/detail/spin_lock.hpp>
#include <weft/result.hpp>

namespace weft::detail {

/// How to handle elements through `void*`.
struct element_type {
  std::size_t size;
  std::size_t alignment;
  std::size_t most_in_a_block;  // of a buffer
  void (*move_to_slot)(void* slot, void* value);
  void (*move_to_result)(void* received, void* value);
  void (*destroy)(void* slot) noexcept;  // null if there is nothing to do
};

template <class T>
void move_to_result(void* received, void* value) {
  static_cast<result<T>*>(received)->emplace(std::move(*static_cast<T*>(value)));
}

template <class T>
void move_to_slot(void* slot, void* value) {
  ::new (slot) T(std::move(*static_cast<T*>(value)));
}

template <class T>
void destroy_slot(void* slot) noexcept {
  static_cast<T*>(slot)->~T();
}

template <class T>
inline constexpr element_type element_type_of{
    sizeof(T),       alignof(T),        sizeof(T) < 512 ? 2048 / sizeof(T) : 4,
    move_to_slot<T>, move_to_result<T>, std::is_trivially_destructible_v<T> ? nullptr : destroy_slot<T>,
};

struct element_block;

/// What a receive has left in the buffer, moved from. Its destructor is the user's code and may wait, so it runs when
/// this is destroyed, after the unlock.
class spent_element {
 public:
  spent_element() = default;
  spent_element(const spent_element&) = delete;
  spent_element& operator=(const spent_element&) = delete;
  ~spent_element() {
    if (slot_) destroy();
  }

 private:
  friend class element_queue;
  void destroy() noexcept;

  void* slot_ = nullptr;
  element_block* block_ = nullptr;
  const element_type* type_ = nullptr;
};

enum class transfer_state : std::uint8_t {
  not_yet,  // it would have to wait; for a waiter that was woken, the move threw and it must try again
  done,
  closed,
};

/// The payload of a waiter's link.
struct transfer {
  void* value;  // a sender's T, or a receiver's result<T>
  transfer_state state = transfer_state::not_yet;
};

class channel_core;

std::shared_ptr<channel_core> make_channel(const element_type& type, std::size_t capacity);

/// A slot of the buffer that the caller must fill or empty without fail, and then unlock. It is null, and nothing has
/// happened, unless the transfer was that simple. The caller knows the type, so it moves the value for less.
struct locked_slot {
  void* slot = nullptr;
  spin_lock* lock = nullptr;
};
locked_slot channel_lock_room(channel_core& core) noexcept;
/// The first is for elements that have no destructor.
locked_slot channel_lock_value(channel_core& core) noexcept;
locked_slot channel_lock_value(channel_core& core, spent_element& spent) noexcept;

result<void> channel_send(channel_core& core, void* value);
result<void> channel_try_send(channel_core& core, void* value);
/// `received` is a result<T> that holds no value.
result<void> channel_recv(channel_core& core, void* received);
result<void> channel_try_recv(channel_core& core, void* received);
void channel_close(channel_core& core) noexcept;
bool channel_is_closed(channel_core& core) noexcept;
std::size_t channel_size(channel_core& core) noexcept;
std::size_t channel_capacity(const channel_core& core) noexcept;

}  // namespace weft::detail
