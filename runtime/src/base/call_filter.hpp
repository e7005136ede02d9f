#pragma once

#include <string>

#include "runtime/src/base/text_file.hpp"

namespace weft::detail {

/// Whether a seccomp filter may bind this thread and the ones that it starts. A filter can kill the process for a call,
/// so under one weft leaves out the calls that only make it faster. It could kill for prctl too, so /proc is asked.
inline bool may_be_filtered() {
  std::ifstream status = open_text("/proc/thread-self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("Seccomp:")) return !line.ends_with('0');
  return !status.is_open();
}

}  // namespace weft::detail
