#include <weft/detail/misuse.hpp>
#include <weft/pin.hpp>

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft {

pin::pin() noexcept {
  detail::fiber& self = detail::current_fiber();
  if (self.pins++ == 0 && self.host) ++detail::this_dispatcher().pinned_fibers;
}

pin::~pin() {
  detail::fiber& self = detail::current_fiber();
  if (self.pins == 0) detail::misuse("a pin was destroyed by another fiber than the one that made it");
  if (--self.pins == 0 && self.host) --detail::this_dispatcher().pinned_fibers;
}

}  // namespace weft
