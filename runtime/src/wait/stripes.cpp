#include "runtime/src/wait/stripes.hpp"

#include <algorithm>

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

std::size_t stripes_wanted() noexcept {
  constexpr std::size_t fewest = 3, most = 256;
  const dispatcher* here = current_dispatcher();
  return here && here->shared().size() >= fewest ? std::min(here->shared().size(), most) : 0;
}

std::size_t index_of_this_worker() noexcept {
  const dispatcher* here = current_dispatcher();
  return here ? here->index() : 0;
}

}  // namespace weft::detail
