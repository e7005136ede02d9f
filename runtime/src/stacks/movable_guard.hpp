// A guard that mprotect makes costs two mappings, and vm.max_map_count allows too few for a large server. But a stack
// can overflow only while code runs on it. So the stacks beyond that limit share a bounded number of guards, and one
// that is about to run takes the guard of one that doesn't.
//
//   absent  --install-->  idle  --enter-->  in use  --leave-->  idle  --another stack takes it-->  absent
//
// Entering and leaving take no lock. The changes to and from `absent` are made under the process's one lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/detail/atomic.hpp>
#include <weft/detail/linked_list.hpp>

namespace weft::detail {

class movable_guard {
 public:
  /// For a stack that has just been allocated. The guard is the `size` bytes at `low_end`. Returns false if the
  /// process has no mappings left.
  bool attach(std::byte* low_end, std::size_t size) noexcept;
  /// For a stack that is about to be freed.
  void detach() noexcept;

  /// Before a switch to the stack, and after the switch away from it.
  void enter() noexcept;
  // Release: pairs with the acquire of whoever takes the guard away.
  void leave() noexcept { stage_.store(stage::idle, release); }

  list_hook<movable_guard> hook;  // listed unless it is absent

 private:
  enum class stage : std::uint8_t { absent, idle, in_use };

  // These need the lock.
  bool install(stage next) noexcept;
  void remove() noexcept;
  static bool remove_oldest_idle() noexcept;

  atomic<stage> stage_{stage::absent};
  std::byte* low_end_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
