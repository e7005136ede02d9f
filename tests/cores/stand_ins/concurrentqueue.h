// The real queue. Inside its namespace std::atomic names weft's shim, so its operations are charged too.
#pragma once

#include <weft/detail/atomic_type.hpp>

namespace moodycamel::std {

using namespace ::std;
using weft::detail::atomic;

}  // namespace moodycamel::std

#include_next <concurrentqueue.h>
