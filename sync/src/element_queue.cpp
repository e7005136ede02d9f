#include "sync/src/element_queue.hpp"

#include <algorithm>
#include <new>

namespace weft::detail {

element_queue::~element_queue() {
  while (size_ > 0) {
    if (front_.next == front_.end) turn_front();
    type_.destroy(shorten());
  }
  for (block* left = front_.in; left;) release(std::exchange(left, left->next == left ? nullptr : left->next));
}

std::size_t element_queue::alignment() const noexcept { return std::max(type_.alignment, alignof(block)); }

std::size_t element_queue::block_slots() const noexcept { return std::min(capacity_, type_.most_in_a_block); }

element_queue::cursor element_queue::start_of(block& entered) const noexcept {
  std::byte* const first = reinterpret_cast<std::byte*>(&entered) + alignment();
  return {first, first + block_slots() * type_.size, &entered};
}

void element_queue::turn_back() {
  if (size_ == 0) {
    front_ = back_ = start_of(back_.in ? *back_.in : make_block());
    return;
  }
  if (!back_.in->next) back_.in->next = &make_block();
  back_ = start_of(*back_.in->next);
}

element_queue::block& element_queue::make_block() const {
  void* memory = ::operator new(alignment() + block_slots() * type_.size, std::align_val_t{alignment()});
  auto* made = new (memory) block;
  if (block_slots() == capacity_) made->next = made;
  return *made;
}

void element_queue::turn_front() noexcept {
  block* const left = front_.in;
  front_ = start_of(*left->next);
  if (front_.in == left) return;
  // One is kept in hand, so that a steady flow allocates nothing.
  if (back_.in->next) return release(left);
  left->next = nullptr;
  back_.in->next = left;
}

void element_queue::release(block* emptied) const noexcept {
  ::operator delete(emptied, std::align_val_t{alignment()});
}

}  // namespace weft::detail
