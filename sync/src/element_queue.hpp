#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/channel_core.hpp>

namespace weft::detail {

/// A channel's buffer: a chain of rings. A small channel only ever has one. A large one grows without moving its
/// elements, and gives memory back as it drains.
class element_queue {
 public:
  element_queue(const element_type& type, std::size_t capacity) noexcept;
  element_queue(const element_queue&) = delete;
  element_queue& operator=(const element_queue&) = delete;
  ~element_queue();

  const element_type& type() const noexcept { return type_; }
  std::size_t size() const noexcept { return size_; }

  /// Moves from `value`. If it throws, nothing was added.
  void push(void* value) {
    if (!last_ || last_->count == ring_slots_) [[unlikely]]
      add_ring();
    const std::uint32_t end = last_->start + last_->count;
    type_.move_to_slot(slot(*last_, end < ring_slots_ ? end : end - ring_slots_), value);
    ++last_->count;
    ++size_;
  }

  void* front() const noexcept { return slot(*first_, first_->start); }

  void pop() noexcept {
    type_.destroy(front());
    if (++first_->start == ring_slots_) first_->start = 0;
    --size_;
    if (--first_->count == 0 && first_->next) [[unlikely]]
      drop_ring();
  }

 private:
  /// Its slots follow it in the same allocation.
  struct ring {
    ring* next = nullptr;
    std::uint32_t start = 0;
    std::uint32_t count = 0;
  };

  std::size_t alignment() const noexcept { return type_.alignment > sizeof(ring) ? type_.alignment : sizeof(ring); }
  void* slot(ring& in, std::size_t index) const noexcept {
    return reinterpret_cast<std::byte*>(&in) + alignment() + index * type_.size;
  }
  void add_ring();
  void drop_ring() noexcept;

  const element_type& type_;
  ring* first_ = nullptr;
  ring* last_ = nullptr;
  std::size_t size_ = 0;
  std::uint32_t ring_slots_;
};

}  // namespace weft::detail
