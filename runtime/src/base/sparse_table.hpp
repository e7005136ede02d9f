#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// An entry for each descriptor number, made in blocks on first use and never freed, so look-ups need no lock.
template <class Entry>
class sparse_table {
  static constexpr std::size_t block_size = 512;
  static constexpr std::size_t blocks = 1 << 17;  // untouched, and so free, until numbers that high are used

 public:
  static constexpr std::size_t limit = block_size * blocks;

  /// `index` has been passed to make().
  Entry& operator[](std::size_t index) noexcept {
    return (*blocks_[index / block_size].load(acquire))[index % block_size];
  }

  /// Null unless its block has been made.
  Entry* find(std::size_t index) noexcept {
    block* entries = index < limit ? blocks_[index / block_size].load(acquire) : nullptr;
    return entries ? &(*entries)[index % block_size] : nullptr;
  }

  /// Null if there is no memory. `index` is below the limit.
  Entry* make(std::size_t index) noexcept {
    const std::size_t position = index / block_size;
    if (block* none = blocks_[position].load(acquire); !none) {
      for (std::size_t used = used_.load(relaxed); used <= position;)
        used_.compare_exchange_weak(used, position + 1, relaxed);
      auto* made = new (std::nothrow) block;
      if (!made) return nullptr;
      if (!blocks_[position].compare_exchange_strong(none, made, acq_rel)) delete made;
    }
    return &(*this)[index];
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t position = 0; position < used_.load(relaxed); ++position)
      if (block* entries = blocks_[position].load(acquire))
        for (Entry& entry : *entries) visit(entry);
  }

 private:
  using block = std::array<Entry, block_size>;

  std::array<atomic<block*>, blocks> blocks_{};
  atomic<std::size_t> used_{0};
};

}  // namespace weft::detail
