// The stress test puts its own version of this file first on the include path, which dawdles after each operation.
#pragma once

#include <atomic>

namespace weft::detail {

template <class T>
using atomic = std::atomic<T>;

}  // namespace weft::detail
