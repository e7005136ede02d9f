#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

#include "runtime/src/base/sanitizers.hpp"

namespace weft::detail {

/// The memory of jobs that ended on one worker, for the next that it spawns. malloc would be a fifth of a spawn. Every
/// block is an ordinary allocation of block_size(), so it may be freed anywhere.
class job_memory {
 public:
  job_memory() = default;
  job_memory(const job_memory&) = delete;
  job_memory& operator=(const job_memory&) = delete;
  ~job_memory() {
    for (size_class& each : classes_)
      while (each.top) ::operator delete(std::exchange(each.top, each.top->below));
  }

  /// glibc's blocks hold 8 bytes more than a multiple of 16, so rounding up to those wastes nothing.
  static constexpr std::size_t block_size(std::size_t wanted) noexcept { return class_of(wanted) * 16 + 8; }

  /// Null if it has none of that size.
  void* take(std::size_t size) noexcept {
    if (class_of(size) >= classes_.size()) return nullptr;
    size_class& from = classes_[class_of(size)];
    if (!from.top) return nullptr;
    --from.count;
    return std::exchange(from.top, from.top->below);
  }

  /// Returns false if the caller has to free it.
  bool keep(void* block, std::size_t size) noexcept {
    if (class_of(size) >= classes_.size()) return false;
    size_class& onto = classes_[class_of(size)];
    if (onto.count == most_of_a_size) return false;
    ++onto.count;
    onto.top = new (block) free_block{onto.top};
    return true;
  }

 private:
#if defined(WEFT_ASAN) || defined(WEFT_TSAN)
  static constexpr std::size_t most_of_a_size = 0;  // a sanitizer has to see each job's memory freed
#else
  static constexpr std::size_t most_of_a_size = 64;
#endif

  struct free_block {
    free_block* below;
  };
  struct size_class {
    free_block* top = nullptr;
    std::size_t count = 0;
  };

  static constexpr std::size_t class_of(std::size_t size) noexcept { return (size + 7) / 16; }

  std::array<size_class, 24> classes_{};
};

}  // namespace weft::detail
