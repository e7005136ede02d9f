#pragma once

#include <sys/utsname.h>

#include <string_view>
#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// gVisor imitates Linux, but ignores RWF_NOWAIT and sends no EPOLLRDHUP, and no call fails to say so. Every version of
/// it gives this date for its build.
inline bool runs_under_gvisor() noexcept {
  enum verdict : char { unknown, no, yes };
  static constinit atomic<verdict> known{unknown};
  if (utsname kernel; known.load(relaxed) == unknown && uname(&kernel) == 0)
    known.store(std::string_view(kernel.version).ends_with("Sun Jan 10 15:06:54 PST 2016") ? yes : no, relaxed);
  return known.load(relaxed) == yes;
}

}  // namespace weft::detail
