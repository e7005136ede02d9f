// The real generator, but seeded by the simulation and not by an address, which would differ from run to run.
#pragma once

#define quick_random real_quick_random
#include_next "runtime/src/base/quick_random.hpp"
#undef quick_random

namespace cores {

std::uint64_t next_seed() noexcept;

}  // namespace cores

namespace weft::detail {

struct quick_random : real_quick_random {
  using real_quick_random::real_quick_random;
  explicit quick_random(const void* /*owner*/) noexcept : real_quick_random(cores::next_seed()) {}
};

}  // namespace weft::detail
