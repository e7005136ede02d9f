#include <stdexcept>
#include <string>
#include <weft/pool.hpp>

namespace weft::detail {

std::ptrdiff_t checked_pool_limit(std::ptrdiff_t limit) {
  if (limit >= 1) return limit;
  throw std::invalid_argument("weft: a pool can't have a limit of " + std::to_string(limit) + ": expected 1 or more");
}

}  // namespace weft::detail
