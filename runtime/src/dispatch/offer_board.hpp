// Which workers may have work to steal, a bit for each. So a searcher reads this and a few peers, and not every peer.
//
// A bit may be set in vain. It is never missing for work that has been offered, because both sides write, fence, and
// then read what the other wrote:
//
//   the owner                               a searcher that found nothing there
//     queues work, and fences                 clears the bit, and fences
//     sets the bit if it is clear             looks again, and sets it if there is work after all
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

class offer_board {
 public:
  explicit offer_board(std::size_t most_workers) : words_((most_workers + word_size - 1) / word_size) {}

  bool has(std::size_t worker) const noexcept { return words_[worker / word_size].load(relaxed) & bit_of(worker); }
  // Release: pairs with the fence of whoever withdraws it, who then sees the work.
  void post(std::size_t worker) noexcept { words_[worker / word_size].fetch_or(bit_of(worker), release); }
  void withdraw(std::size_t worker) noexcept { words_[worker / word_size].fetch_and(~bit_of(worker), relaxed); }

  /// Whether `test` holds for any that is posted, from `first` up to but not including `end`.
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

 private:
  static constexpr std::size_t word_size = 64;

  static std::uint64_t bit_of(std::size_t worker) noexcept { return std::uint64_t{1} << worker % word_size; }

  struct alignas(cache_line) word : atomic<std::uint64_t> {};

  std::vector<word> words_;
};

}  // namespace weft::detail
