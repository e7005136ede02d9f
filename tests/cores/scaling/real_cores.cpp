// The same interface on this machine's own cores, to check the simulation against.
#include <weft/clock.hpp>

#include "tests/cores/cores.hpp"

namespace cores {

void work(std::chrono::nanoseconds span) noexcept {
  for (const auto end = weft::clock::now() + span; weft::clock::now() < end;) continue;
}

// Real time isn't accounted for.
void begin_profile() {}
void print_profile() {}

void run_in_child(std::uint64_t /*seed*/, std::span<std::byte> /*outcome*/, const std::function<void()>& program) {
  program();
}

}  // namespace cores
