#include "runtime/src/message.hpp"

#include <sys/uio.h>

#include <charconv>

#include "runtime/src/system_call.hpp"

namespace weft::detail {

message& message::operator<<(std::string_view text) noexcept {
  size_ += text.copy(buffer_.data() + size_, buffer_.size() - size_);
  return *this;
}

message& message::operator<<(std::uint64_t number) noexcept {
  std::array<char, 20> digits;
  return *this << std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

message& message::operator<<(quoted user) noexcept {
  constexpr std::size_t longest = 200;  // leaves room for the rest of the line, even if every byte is escaped
  constexpr std::string_view hex = "0123456789abcdef";
  *this << "\"";
  for (const char& c : user.text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F) {
      *this << "\\x" << hex.substr(byte / 16, 1) << hex.substr(byte % 16, 1);
    } else {
      *this << (c == '"' || c == '\\' ? "\\" : "") << std::string_view(&c, 1);
    }
  }
  return *this << (user.text.size() > longest ? "\"..." : "\"");
}

void message::log() const noexcept {
  auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  const std::array parts{part("weft: "), part(text()), part("\n")};
  system_call(SYS_writev, STDERR_FILENO, parts.data(), parts.size());
}

}  // namespace weft::detail
