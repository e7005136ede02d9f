#pragma once

namespace weft::detail {

/// False under a seccomp filter, which may kill for a call that it doesn't know, and under valgrind, which doesn't see
/// what a ring writes to memory.
bool is_io_uring_safe_to_try();

}  // namespace weft::detail
