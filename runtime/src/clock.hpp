#pragma once

#include <algorithm>
#include <weft/clock.hpp>

namespace weft::detail {

/// `when <= clock::now()`, at less cost when the time is far off, as most deadlines are.
bool has_passed(clock::time_point when) noexcept;

inline clock::duration time_until(clock::time_point when) noexcept {
  return std::max(when - clock::now(), clock::duration::zero());
}

}  // namespace weft::detail
