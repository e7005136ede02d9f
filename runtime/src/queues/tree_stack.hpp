#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/queues/queue_sizes.hpp"

namespace weft::detail {

/// What is left to do of the tree of spawns that a worker is in: parents that have stepped aside for a child, and
/// children that their parent waits for. The owner takes the newest, so the tree runs depth first on a few stacks.
/// Thieves take the oldest, which has the most work under it.
///
/// A *fork* is the children of one turn. They start in the order that they were spawned.
class tree_stack {
 public:
  /// Without thieves it needs no lock.
  explicit tree_stack(bool has_thieves) noexcept : has_thieves_(has_thieves) {}

  // For any thread.

  std::size_t size() const noexcept { return size_.load(relaxed); }
  bool empty() const noexcept { return size() == 0; }
  /// Whether it has more than one parent that is about to be resumed.
  bool has_surplus() const noexcept { return size() > 1 || jobs_.load(relaxed) != 0; }
  /// How many time slices the tree has had. Whatever leaves the stack takes the number along.
  std::uint16_t age() const noexcept { return age_.load(relaxed); }

  /// Null if there is none.
  runnable* take_oldest() noexcept;
  /// Empties the stack into one item that can be queued: `top` if that isn't null, or else the newest.
  runnable* pack(runnable* top) noexcept;

  // For the owner.

  void set_age(std::uint16_t slices) noexcept { age_.store(slices, relaxed); }
  /// For an empty stack, and an item that has come out of a queue with an age.
  void unpack(runnable& top) noexcept;

  /// Both return false if the stack is full.
  bool push_child(runnable& job, bool begins_fork) noexcept {
    const auto guard = hold();
    if (begins_fork) close_fork();
    if (!push(job)) return false;
    ++open_fork_;
    jobs_.store(jobs_.load(relaxed) + 1, relaxed);
    return true;
  }
  bool push_parent(runnable& parent) noexcept {
    const auto guard = hold();
    close_fork();
    return push(parent);
  }

  runnable* take_newest() noexcept {
    const auto guard = hold();
    close_fork();
    return empty() ? nullptr : &pop();
  }
  /// The fork that is still being made.
  runnable_list take_open_fork() noexcept;
  /// The jobs that lie above every parent, in the order that they would have started.
  runnable_list take_newest_jobs() noexcept;
  /// One parent, or a fork's worth of jobs in the order that they would have started.
  runnable_list take_oldest_few() noexcept;

 private:
  static constexpr std::size_t capacity = 256;

  std::unique_lock<spin_lock> hold() noexcept {
    return has_thieves_ ? std::unique_lock(lock_) : std::unique_lock<spin_lock>();
  }
  runnable*& at(std::size_t height) noexcept { return items_[(bottom_ + height) % capacity]; }

  bool push(runnable& item) noexcept {
    const std::size_t height = size();
    if (height == capacity) return false;
    at(height) = &item;
    size_.store(height + 1, relaxed);
    return true;
  }
  runnable& pop() noexcept { return count_out(*at(size() - 1)); }
  runnable& pop_bottom() noexcept;
  runnable& count_out(runnable& item) noexcept {
    size_.store(size() - 1, relaxed);
    if (!item.started) jobs_.store(jobs_.load(relaxed) - 1, relaxed);
    return item;
  }
  void close_fork() noexcept {
    if (open_fork_ != 0) reverse_fork();
  }
  void reverse_fork() noexcept;

  const bool has_thieves_;
  spin_lock lock_;
  atomic<std::uint16_t> age_{0};
  atomic<std::uint32_t> jobs_{0};
  atomic<std::size_t> size_{0};
  std::size_t bottom_ = 0;
  std::size_t open_fork_ = 0;  // so many at the top still lie in the order that they were spawned
  std::array<runnable*, capacity> items_{};
};

}  // namespace weft::detail
