#pragma once

namespace weft::detail {

inline bool may_be_filtered() { return false; }

}  // namespace weft::detail
