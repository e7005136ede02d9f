#include <stdexcept>
#include <weft/buffer.hpp>

namespace weft::detail {

void refuse_binary_array() {
  throw std::invalid_argument(
      "weft: an array of const char counts as text, and this one has data after a NUL. To write all of it, pass "
      "std::span(array); for the text alone, std::string_view(array)");
}

}  // namespace weft::detail
