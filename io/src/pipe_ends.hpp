#pragma once

#include <array>
#include <utility>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// Both ends are above stdio, and closed on exec. Returns zero or minus the error.
inline long open_pipe(std::array<int, 2>& ends, int flags) noexcept {
  if (const long failed = system_call(SYS_pipe2, ends.data(), flags | O_CLOEXEC)) return failed;
  for (int& end : ends) end = static_cast<int>(above_stdio(end));
  if (ends[0] >= 0 && ends[1] >= 0) return 0;
  const scoped_fd reader(std::exchange(ends[0], -1)), writer(std::exchange(ends[1], -1));
  return std::min(reader.get(), writer.get());
}

}  // namespace weft::detail
