// The stress test and the count of shared cache lines put their own version of this file first on the include path.
#pragma once

#include <atomic>

namespace weft::detail {

template <class T>
using atomic = std::atomic<T>;

}  // namespace weft::detail
