#include <algorithm>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

void backoff::pause() noexcept {
  constexpr unsigned spinning_rounds = 12;  // some microseconds in all: longer than any critical section
  constexpr unsigned yielding_rounds = spinning_rounds + 16;
  if (rounds_ < spinning_rounds) {
    for (unsigned spin = 0; spin < std::max(least_spins_, 1U << rounds_ / 2); ++spin) relax_cpu();
  } else if (rounds_ < yielding_rounds) {
    system_call(SYS_sched_yield);
  } else {
    // A yield gives nothing to a thread of lower priority.
    const timespec nap = to_timespec(std::chrono::microseconds(50));
    system_call(SYS_nanosleep, &nap, nullptr);
    return;
  }
  ++rounds_;
}

}  // namespace weft::detail
