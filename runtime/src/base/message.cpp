#include "runtime/src/base/message.hpp"

#include <boost/locale/utf.hpp>
#include <charconv>

namespace weft::detail {
namespace {

// Not a control, a separator of lines or paragraphs, or the decoder's sign of an error.
bool is_printable(std::uint32_t code) noexcept {
  return code >= ' ' && (code < 0x7F || code > 0x9F) && code != 0x2028 && code != 0x2029 && code <= 0x10'FFFF;
}

}  // namespace

message& message::operator<<(std::string_view text) noexcept {
  size_ += text.copy(buffer_.data() + size_, buffer_.size() - size_);
  return *this;
}

message& message::operator<<(std::uint64_t number) noexcept {
  std::array<char, 20> digits;
  return *this << std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

message& message::operator<<(quoted user) noexcept {
  constexpr std::string_view hex = "0123456789abcdef";
  *this << "\"";
  for (std::string_view rest = user.text.substr(0, quoted::longest); !rest.empty();) {
    auto next = rest.begin();
    const std::uint32_t code = boost::locale::utf::utf_traits<char>::decode(next, rest.end());
    if (is_printable(code)) {
      *this << (code == '"' || code == '\\' ? "\\" : "") << std::string_view(rest.begin(), next);
      rest = {next, rest.end()};
    } else {
      const auto byte = static_cast<unsigned char>(rest.front());
      *this << "\\x" << hex.substr(byte / 16, 1) << hex.substr(byte % 16, 1);
      rest.remove_prefix(1);
    }
  }
  return *this << (user.text.size() > quoted::longest ? "\"..." : "\"");
}

}  // namespace weft::detail
