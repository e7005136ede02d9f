// The real header, but spinning and the cycle counter are on the simulated clock.
#pragma once

#define relax_cpu real_relax_cpu
#define cpu_ticks real_cpu_ticks
#include_next "runtime/src/base/cpu.hpp"
#undef relax_cpu
#undef cpu_ticks

namespace weft::detail {

void relax_cpu() noexcept;
std::uint64_t cpu_ticks() noexcept;

}  // namespace weft::detail
