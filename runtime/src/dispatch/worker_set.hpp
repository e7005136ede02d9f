// Some of a runtime's workers, a bit for each. Any thread may change it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

class worker_set {
 public:
  explicit worker_set(std::size_t capacity) : words_((capacity + word_size - 1) / word_size) {}

  // A change is a release. What finds a worker in or out is an acquire, apart from any_of().

  bool has(std::size_t worker) const noexcept { return words_[worker / word_size].load(acquire) & bit_of(worker); }
  void add(std::size_t worker) noexcept { words_[worker / word_size].fetch_or(bit_of(worker), release); }
  /// Returns whether it was in.
  bool remove(std::size_t worker) noexcept {
    return words_[worker / word_size].fetch_and(~bit_of(worker), acq_rel) & bit_of(worker);
  }

  /// Whether `test` holds for any that is in, from `first` up to but not including `end`.
  bool any_of(std::size_t first, std::size_t end, auto&& test) const noexcept {
    while (first < end) {
      const std::uint64_t rest = words_[first / word_size].load(relaxed) >> first % word_size;
      if (rest == 0) {
        first = (first / word_size + 1) * word_size;
        continue;
      }
      first += static_cast<std::size_t>(std::countr_zero(rest));
      if (first < end && test(first)) return true;
      ++first;
    }
    return false;
  }

  /// The same for all below `end`. It starts at `first`, and goes round.
  bool any_from(std::size_t first, std::size_t end, auto&& test) const noexcept {
    return any_of(first, end, test) || any_of(0, std::min(first, end), test);
  }

 private:
  static constexpr std::size_t word_size = 64;

  static std::uint64_t bit_of(std::size_t worker) noexcept { return std::uint64_t{1} << worker % word_size; }

  struct alignas(cache_line) word : atomic<std::uint64_t> {};

  std::vector<word> words_;
};

}  // namespace weft::detail
