// The Redis protocol, which the log is written in too.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>
#include <weft/buffered_reader.hpp>

namespace resp {

using command = std::vector<std::string>;

inline std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return end == text.end() && error == std::errc{} ? std::optional(number) : std::nullopt;
}

inline void add_number(std::string& out, char kind, std::int64_t number) {
  out.append(1, kind).append(std::to_string(number)).append("\r\n");
}

inline void add_text(std::string& out, std::string_view text) {
  add_number(out, '$', std::ssize(text));
  out.append(text).append("\r\n");
}

template <class Texts = std::initializer_list<std::string_view>>
void add_texts(std::string& out, const Texts& texts) {
  add_number(out, '*', std::ssize(texts));
  for (const std::string_view text : texts) add_text(out, text);
}

inline constexpr std::size_t longest_line = 64 << 10, largest_request = 512 << 20;

/// The text grows as its bytes come, so that a header alone costs little.
inline weft::result<void> read_text(weft::buffered_reader& from, std::size_t size, std::string& into) {
  for (std::size_t have = 0; have < size; have = into.size()) {
    into.resize(std::min(size, std::max(2 * have, longest_line)));
    if (const weft::result<void> read = from.read_exact(std::span(into).subspan(have)); !read) return read;
  }
  return {};
}

/// Reads the rest of the command that begins with `line`. It fails with weft::errc::too_long if that takes more than
/// `room` bytes of memory, and with std::errc::bad_message if it is malformed.
inline weft::result<void> read_rest(weft::buffered_reader& from, std::string_view line, std::size_t room,
                                    command& into) {
  if (!line.starts_with('*')) {
    into.clear();
    if (line.size() > room) return weft::errc::too_long;
    std::istringstream words{std::string(line)};
    for (std::string word; words >> word;) into.push_back(word);
    return {};
  }
  const std::optional<std::int64_t> count = to_integer(line.substr(1));
  if (!count) return std::errc::bad_message;
  // The last command's texts are used again, which saves most allocations.
  into.resize(std::clamp<std::int64_t>(*count, 0, std::ssize(into)));
  for (std::int64_t index = 0; index < *count; ++index) {
    const weft::result<std::string> header = from.read_line(longest_line);
    if (!header) return header.error();
    const std::int64_t size =
        header->starts_with('$') ? to_integer(std::string_view(*header).substr(1)).value_or(-1) : -1;
    if (size < 0) return std::errc::bad_message;
    const std::size_t cost = static_cast<std::size_t>(size) + sizeof(std::string);
    if (cost > room) return weft::errc::too_long;
    room -= cost;
    std::string& text = index < std::ssize(into) ? into[index] : into.emplace_back();
    if (text.capacity() > 2 * cost) std::string().swap(text);
    if (const weft::result<void> read = read_text(from, size + 2, text); !read) return read;
    if (!text.ends_with("\r\n")) return std::errc::bad_message;
    text.resize(size);
  }
  return {};
}

}  // namespace resp
