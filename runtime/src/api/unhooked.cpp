#include <weft/detail/misuse.hpp>
#include <weft/unhooked.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace weft {

unhooked::unhooked() noexcept { ++detail::current_fiber().unhooked; }

unhooked::~unhooked() {
  if (detail::current_fiber().unhooked-- == 0)
    detail::misuse("an `unhooked` was destroyed by another fiber than the one that made it");
}

}  // namespace weft
