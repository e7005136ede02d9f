#pragma once

namespace weft::detail {

template <class T>
struct list_hook {
  T* previous = nullptr;
  T* next = nullptr;
};

/// A doubly linked list through a member of its elements. It never allocates, so waiting and waking can't fail.
template <class T, list_hook<T> T::* Hook = &T::hook>
class linked_list {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  T* front() const noexcept { return first_; }
  T* back() const noexcept { return last_; }

  void push_back(T& item) noexcept {
    item.*Hook = {last_, nullptr};
    (last_ ? (last_->*Hook).next : first_) = &item;
    last_ = &item;
  }

  void push_front(T& item) noexcept {
    item.*Hook = {nullptr, first_};
    (first_ ? (first_->*Hook).previous : last_) = &item;
    first_ = &item;
  }

  void erase(T& item) noexcept {
    auto [previous, next] = item.*Hook;
    (previous ? (previous->*Hook).next : first_) = next;
    (next ? (next->*Hook).previous : last_) = previous;
  }

  T* pop_front() noexcept {
    T* item = first_;
    if (item) erase(*item);
    return item;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (T* item = first_; item; item = (item->*Hook).next) visit(*item);
  }

 private:
  T* first_ = nullptr;
  T* last_ = nullptr;
};

}  // namespace weft::detail
