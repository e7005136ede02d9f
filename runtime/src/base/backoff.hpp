#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// The calling thread's flag, which is set while a `backoff` has given up the CPU for another thread.
const atomic<bool>& backing_off_flag() noexcept;

}  // namespace weft::detail
