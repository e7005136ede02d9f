#include <weft/detail/misuse.hpp>
#include <weft/pin.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft {

pin::pin() noexcept { ++detail::current_fiber().pins; }

pin::~pin() {
  if (detail::current_fiber().pins-- == 0)
    detail::misuse("a pin was destroyed by another fiber than the one that made it");
}

}  // namespace weft
