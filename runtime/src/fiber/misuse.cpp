#include <cstdlib>
#include <weft/detail/misuse.hpp>

#include "runtime/src/base/message.hpp"
#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

void misuse(const char* what) noexcept {
  (message() << "misuse in " << current_fiber() << ": " << what).log();
  std::abort();
}

}  // namespace weft::detail
