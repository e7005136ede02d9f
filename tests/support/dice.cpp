#include "tests/support/dice.hpp"

#include <cstdio>
#include <cstdlib>
#include <string>

std::uint32_t test_seed() {
  static const std::uint32_t seed = [] {
    const char* given = std::getenv("WEFT_TEST_SEED");
    const std::uint32_t chosen = given ? std::stoul(given) : std::random_device()();
    std::printf("WEFT_TEST_SEED=%u\n", chosen);
    std::fflush(stdout);
    return chosen;
  }();
  return seed;
}
