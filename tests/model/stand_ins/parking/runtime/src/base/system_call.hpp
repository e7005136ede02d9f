#pragma once

#include <system_error>

namespace weft::detail {

inline std::error_code error_of(long failed_call) { return {static_cast<int>(-failed_call), std::generic_category()}; }

}  // namespace weft::detail
