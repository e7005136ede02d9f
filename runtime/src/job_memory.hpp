#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#include "runtime/src/sanitizers.hpp"

namespace weft::detail {

/// The memory of jobs that ended on one worker, for the next that it spawns. malloc would be a fifth of a spawn. Every
/// block is an ordinary allocation of block_size(), so it may be freed anywhere.
class job_memory {
 public:
  job_memory() = default;
  job_memory(const job_memory&) = delete;
  job_memory& operator=(const job_memory&) = delete;
  ~job_memory() {
    for (shelf& each : shelves_)
      while (each.top) ::operator delete(std::exchange(each.top, each.top->below));
  }

  /// glibc's blocks hold 8 bytes more than a multiple of 16, so rounding up to those wastes nothing.
  static constexpr std::size_t block_size(std::size_t wanted) noexcept { return shelf_for(wanted) * 16 + 8; }

  /// Null if it has none of that size.
  void* take(std::size_t size) noexcept {
    if (shelf_for(size) >= shelves_.size()) return nullptr;
    shelf& from = shelves_[shelf_for(size)];
    if (!from.top) return nullptr;
    --from.count;
    return std::exchange(from.top, from.top->below);
  }

  /// Returns false if the caller has to free it.
  bool keep(void* block, std::size_t size) noexcept {
    if (shelf_for(size) >= shelves_.size()) return false;
    shelf& onto = shelves_[shelf_for(size)];
    if (onto.count == most_on_a_shelf) return false;
    ++onto.count;
    onto.top = new (block) spare{onto.top};
    return true;
  }

 private:
#if defined(WEFT_ASAN) || defined(WEFT_TSAN)
  static constexpr std::size_t most_on_a_shelf = 0;  // a sanitizer has to see each job's memory freed
#else
  static constexpr std::size_t most_on_a_shelf = 64;
#endif

  struct spare {
    spare* below;
  };
  struct shelf {
    spare* top = nullptr;
    std::size_t count = 0;
  };

  static constexpr std::size_t shelf_for(std::size_t size) noexcept { return (size + 7) / 16; }

  std::array<shelf, 24> shelves_{};
};

}  // namespace weft::detail
