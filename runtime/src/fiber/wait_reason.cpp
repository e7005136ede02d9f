#include "runtime/src/fiber/wait_reason.hpp"

#include <array>
#include <charconv>

namespace weft::detail {

std::string address_text(const void* address) {
  std::array<char, 18> text{'0', 'x'};
  return {text.data(), std::to_chars(text.begin() + 2, text.end(), reinterpret_cast<std::uintptr_t>(address), 16).ptr};
}

}  // namespace weft::detail
