#pragma once

#include <cstddef>

namespace weft::detail {

/// What run queues hold: a `job` that hasn't started, or a `fiber` that has. It is in one queue at a time.
struct runnable {
  explicit constexpr runnable(bool has_started) noexcept : started(has_started) {}

  runnable* next = nullptr;
  bool started;
};

/// A first-in, first-out chain of runnables. It never allocates.
class runnable_list {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  std::size_t size() const noexcept { return size_; }
  runnable* front() const noexcept { return first_; }

  void push(runnable& item) noexcept {
    item.next = nullptr;
    (first_ ? last_->next : first_) = &item;
    last_ = &item;
    ++size_;
  }

  runnable* pop() noexcept {
    runnable* item = first_;
    if (item) {
      first_ = item->next;
      --size_;
    }
    return item;
  }

 private:
  runnable* first_ = nullptr;
  runnable* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
