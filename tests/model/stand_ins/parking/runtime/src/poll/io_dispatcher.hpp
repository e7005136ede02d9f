#pragma once

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

inline poller& this_poller() { return this_dispatcher().events(); }

}  // namespace weft::detail
