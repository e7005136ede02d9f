#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

namespace weft::detail {

/// Fibers that were spawned while their worker already had a full queue.
///
/// The owner starts the latest burst first, in the order it was spawned. First in, first out would walk a tree of
/// spawns breadth first, and hold a stack for every inner node at once. Thieves take from the other end, where the
/// big subtrees are, and so does the owner now and then, so that nothing starves.
class spawn_backlog {
 public:
  /// These need no lock.
  std::size_t size() const noexcept { return size_.load(relaxed); }
  bool empty() const noexcept { return size() == 0; }

  /// Throws std::bad_alloc.
  void push(runnable& job);
  /// Each fills a prefix of `out` and returns it.
  std::span<runnable*> take_newest(std::span<runnable*> out) noexcept;
  std::span<runnable*> take_oldest(std::span<runnable*> out) noexcept;

 private:
  spin_lock lock_;
  atomic<std::size_t> size_{0};
  std::size_t burst_ = 0;  // how many at the back were pushed since the owner last took any
  std::deque<runnable*> jobs_;
};

}  // namespace weft::detail
