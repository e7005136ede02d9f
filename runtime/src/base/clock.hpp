#pragma once

#include <algorithm>
#include <weft/clock.hpp>

namespace weft::detail {

/// `when <= clock::now()`, at less cost when the time is far off, as most deadlines are.
bool has_passed(clock::time_point when) noexcept;

/// Makes the calling thread's clock read `*time`, or with null the real one again.
void use_virtual_time(const clock::time_point* time) noexcept;

inline clock::duration time_until(clock::time_point when) noexcept {
  return std::max(when - clock::now(), clock::duration::zero());
}

}  // namespace weft::detail
