#pragma once

#include <vector>
#include <weft/address.hpp>
#include <weft/result.hpp>

namespace weft::detail {

/// What `where` stands for, best first and never none. An interrupt abandons the look-up of a name.
result<std::vector<endpoint>> endpoints_of(const address& where);

}  // namespace weft::detail
