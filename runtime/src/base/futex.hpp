#pragma once

#include <linux/futex.h>

#include <climits>
#include <cstdint>
#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// Sleeps while `word` is `seen`, or less. Returns whether `limit` came.
inline bool futex_wait(const atomic<std::uint32_t>& word, std::uint32_t seen, clock::time_point limit) noexcept {
  const timespec until = to_timespec(limit.time_since_epoch());
  // After a signal, the kernel restarts only a wait that has no time limit.
  const timespec* end = limit == never && !tsan_defers_signals ? nullptr : &until;
  return -ETIMEDOUT == sleep_known_to_tsan([&] {
    return system_call(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, seen, end, nullptr, FUTEX_BITSET_MATCH_ANY);
  });
}

/// It only uses the address, so the word may be gone.
inline void futex_wake_all(const atomic<std::uint32_t>* word) noexcept {
  system_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace weft::detail
