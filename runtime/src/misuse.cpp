#include <cstdlib>
#include <weft/detail/misuse.hpp>

#include "runtime/src/fiber.hpp"
#include "runtime/src/message.hpp"

namespace weft::detail {

void misuse(const char* what) noexcept {
  (message() << "misuse in " << current_fiber() << ": " << what).log();
  std::abort();
}

}  // namespace weft::detail
