#pragma once

#include <fcntl.h>

#include "io/hook/base/call_site.hpp"

namespace weft::detail {

inline bool waits_for_file_lock(int command) noexcept { return command == F_SETLKW || command == F_OFD_SETLKW; }

/// fcntl with such a command.
int lock_file_range(call_site site, int fd, int command, long range);

}  // namespace weft::detail
