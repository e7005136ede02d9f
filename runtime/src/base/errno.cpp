#include <weft/errno.hpp>

namespace weft::detail {

[[gnu::noinline]] int* errno_address() noexcept {
  int* address = __errno_location();
  // A side effect, so that link-time optimisation can't prove the function constant and merge two calls.
  asm volatile("" : "+r"(address) : : "memory");
  return address;
}

}  // namespace weft::detail
