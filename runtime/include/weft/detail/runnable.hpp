#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/compiler_check.hpp>

namespace weft::detail {

/// The values of weft::priority, as indices.
inline constexpr std::size_t priority_count = 3;
inline constexpr std::uint8_t high_priority = 0, normal_priority = 1, background_priority = 2;

/// What run queues hold: a `job` that hasn't started, or a `fiber` that has. It is in one queue at a time.
struct runnable {
  explicit constexpr runnable(bool has_started) noexcept : started(has_started) {}

  runnable* next = nullptr;
  runnable* rest_of_tree = nullptr;  // while it is queued in the place of a child stack: the others, chained
  std::uint16_t tree_age = 0;        // not zero while it is queued as a tree, or as a part of one
  std::uint8_t priority = normal_priority;
  bool started;
};

/// What run queues know of a fiber that has started.
struct resumable : runnable {
  constexpr resumable() noexcept : runnable(true) {}

  std::uint8_t turns_in_tree = 0;  // that it has had while the rest of a tree waited
};

/// The base of a worker. A fiber or a job points to it, and only dispatch/ knows what else there is to it.
class fiber_host {};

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

  void append(const runnable_list& more) noexcept {
    if (more.empty()) return;
    (first_ ? last_->next : first_) = more.first_;
    last_ = more.last_;
    size_ += more.size_;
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
