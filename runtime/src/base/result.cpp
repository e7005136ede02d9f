#include <string>
#include <weft/result.hpp>

#include "runtime/src/base/everlasting.hpp"

namespace weft {
namespace {

class category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft"; }

  std::string message(int code) const override {
    if (code == detail::no_value_code)
      return "the result has no value, because it was made from a code that means success";
    switch (static_cast<errc>(code)) {
      case errc::closed:
        return "closed";
      case errc::would_block:
        return "the operation would have to wait";
      case errc::truncated:
        return "the data ended part-way";
      case errc::too_long:
        return "the data is longer than the limit";
    }
    return "unknown weft error";
  }
};

}  // namespace

const std::error_category& error_category() noexcept { return detail::everlasting<category>(); }

}  // namespace weft
