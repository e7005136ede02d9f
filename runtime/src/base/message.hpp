#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// Text that came from a user. It is shown in quotes, escaped so that it is UTF-8, and can't forge a line or steer
/// a terminal.
struct quoted {
  static constexpr std::size_t longest = 200;  // leaves room for the rest of a line, even if every byte is escaped

  std::string_view text;
};

/// Every message of weft's goes through here, to stderr or to the program's handler.
void log_text(std::string_view text) noexcept;

/// One line of weft's own. Building it never allocates, so it works in a signal handler and when memory has run out.
/// What doesn't fit is cut.
class message {
 public:
  message& operator<<(std::string_view text) noexcept;
  message& operator<<(std::uint64_t number) noexcept;
  message& operator<<(quoted user) noexcept;

  std::string_view text() const noexcept { return {buffer_.data(), size_}; }
  void log() const noexcept { log_text(text()); }

 private:
  std::array<char, 1024> buffer_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
