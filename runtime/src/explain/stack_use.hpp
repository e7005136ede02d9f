#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/fiber/fiber_allocator.hpp"

namespace weft::detail {

/// The deepest that the fibers of each spawn site have gone. A stack's pages come into memory only when they are
/// touched, so the lowest one that is there shows it, and nothing has to be painted.
class stack_use {
 public:
  /// For a fiber that has just ended. Gives its pages back, so that the next job on its stack is measured alone.
  void measure_and_clear(const fiber& ended) noexcept;
  /// For a parked fiber that is about to lose the pages which show how deep it has been.
  void measure_before_trim(const fiber& parked) noexcept;
  /// With the fibers that are still alive. For a plain thread.
  std::string report(fiber_allocator& fibers);

 private:
  struct tally {
    std::uint64_t fibers = 0;
    std::size_t deepest = 0;
  };
  using tallies = std::map<std::pair<const void*, std::size_t>, tally>;  // by origin and size of stack

  using depths = std::map<const fiber*, std::size_t>;

  static void add(tallies& into, const fiber& measured, std::size_t depth, const depths& before_trims);

  spin_lock lock_;
  tallies ended_;
  depths before_trims_;  // of live fibers
};

}  // namespace weft::detail
