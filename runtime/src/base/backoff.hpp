#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// The calling thread's flag, which is set while a `backoff` has given up the CPU for another thread.
const atomic<bool>& backing_off_flag() noexcept;
/// For another short wait of that kind.
void set_backing_off(bool is_on) noexcept;

}  // namespace weft::detail
