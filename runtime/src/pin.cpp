#include <weft/detail/misuse.hpp>
#include <weft/pin.hpp>

#include "runtime/src/fiber.hpp"

namespace weft {

pin::pin() noexcept : owner_(detail::current_fiber()) { ++owner_.pins; }

pin::~pin() {
  if (&detail::current_fiber() != &owner_)
    detail::misuse("a pin was destroyed by another fiber than the one that made it");
  --owner_.pins;
}

}  // namespace weft
