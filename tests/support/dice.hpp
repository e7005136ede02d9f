#pragma once

#include <chrono>
#include <cstdint>
#include <random>

/// The seed of this run: WEFT_TEST_SEED, or a random one. It is printed, so a failing test's output has it.
std::uint32_t test_seed();

/// Each `stream` gives other numbers for the same seed.
class dice {
 public:
  explicit dice(int stream = 0) : engine_(test_seed() + static_cast<std::uint32_t>(stream) * 7919) {}

  int below(int limit) { return std::uniform_int_distribution<int>(0, limit - 1)(engine_); }
  bool one_in(int odds) { return below(odds) == 0; }
  std::chrono::nanoseconds up_to(std::chrono::nanoseconds longest) {
    return std::chrono::nanoseconds(below(static_cast<int>(longest.count()) + 1));
  }

 private:
  std::minstd_rand engine_;
};
