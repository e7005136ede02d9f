#include "sync/src/element_queue.hpp"

#include <algorithm>
#include <new>

namespace weft::detail {
namespace {

// It is also the size of a block's header.
std::size_t block_alignment(const element_type& type) noexcept {
  return std::max(type.alignment, sizeof(element_block));
}

void free_block(element_block* emptied, const element_type& type) noexcept {
  ::operator delete(emptied, std::align_val_t{block_alignment(type)});
}

}  // namespace

// The channel may be gone by now. Acquire and release, as in is_vacant(): every destructor comes before the block's
// reuse.
void spent_element::destroy() noexcept {
  type_->destroy(slot_);
  if (block_->left_to_destroy.fetch_sub(1, acq_rel) == 1) free_block(block_, *type_);
}

element_queue::~element_queue() {
  while (size_ > 0) {
    if (front_.next == front_.end) turn_front();
    spent_element spent;
    leave_to(spent, shorten());
  }
  block* const last = front_.in;
  if (!last) return;
  for (block* unused = last->next == last ? nullptr : last->next; unused;)
    free_block(std::exchange(unused, unused->next), type_);
  if (is_vacant(*last, static_cast<std::size_t>(front_.next - start_of(*last).next) / type_.size))
    free_block(last, type_);
}

std::size_t element_queue::block_slots() const noexcept {
  constexpr std::size_t fewest_in_a_chain = 8;
  return std::min(type_.destroy ? std::max(capacity_, fewest_in_a_chain) : capacity_, type_.most_in_a_block);
}

element_queue::cursor element_queue::start_of(block& entered) const noexcept {
  std::byte* const first = reinterpret_cast<std::byte*>(&entered) + block_alignment(type_);
  return {first, first + block_slots() * type_.size, &entered};
}

void element_queue::turn_back() {
  if (!back_.in || (size_ == 0 && !type_.destroy)) {
    front_ = back_ = start_of(back_.in ? *back_.in : make_block());
    return;
  }
  if (!back_.in->next) back_.in->next = &make_block();
  back_ = start_of(*back_.in->next);
}

element_block& element_queue::make_block() const {
  const std::size_t alignment = block_alignment(type_);
  auto* made = new (::operator new(alignment + block_slots() * type_.size, std::align_val_t{alignment})) block;
  if (block_slots() == capacity_ && !type_.destroy) made->next = made;
  return *made;
}

void element_queue::turn_front() noexcept {
  block* const left = front_.in;
  front_ = start_of(*left->next);
  if (front_.in == left || !is_vacant(*left, block_slots())) return;
  // One is kept in hand, so that a steady flow allocates nothing.
  if (back_.in->next) return free_block(left, type_);
  left->next = nullptr;
  back_.in->next = left;
}

// If not, the block is no longer the queue's.
bool element_queue::is_vacant(block& left, std::size_t taken) const noexcept {
  const auto count = static_cast<std::ptrdiff_t>(taken);
  return !type_.destroy || left.left_to_destroy.fetch_add(count, acq_rel) == -count;
}

}  // namespace weft::detail
