// The stress test and the simulated cores put their own version of this file first on the include path.
#pragma once

#include <atomic>

namespace weft::detail {

template <class T>
using atomic = std::atomic<T>;

}  // namespace weft::detail
