// The Redis protocol, which the log is written in too.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weft/buffered_reader.hpp>

namespace resp {

using command = std::vector<std::string>;

inline constexpr std::size_t longest_line = 64 << 10, largest_request = 512 << 20;

/// Redis takes a number only as it would print it, so not 007 or -0.
inline std::optional<std::int64_t> to_integer(std::string_view text, bool may_be_padded = false) {
  if (!may_be_padded && text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0') return std::nullopt;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return end == text.end() && error == std::errc{} ? std::optional(number) : std::nullopt;
}

inline void to_upper(std::string& word) {
  for (char& letter : word) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

inline void add_number(std::string& out, char kind, std::int64_t number) {
  out.append(1, kind).append(std::to_string(number)).append("\r\n");
}

inline void add_text(std::string& out, std::string_view text) {
  add_number(out, '$', std::ssize(text));
  if (text.size() > longest_line) out.reserve(out.size() + text.size() + 2);  // or the line's end would double it
  out.append(text).append("\r\n");
}

template <class Texts = std::initializer_list<std::string_view>>
void add_texts(std::string& out, const Texts& texts) {
  add_number(out, '*', std::ssize(texts));
  for (const std::string_view text : texts) add_text(out, text);
}

/// Takes what follows a backslash between double quotes.
inline char take_escape(std::string_view& rest) {
  unsigned char code = 0;
  if (rest.size() > 2 && rest[0] == 'x' && std::from_chars(&rest[1], &rest[1] + 2, code, 16).ptr == &rest[1] + 2)
    return rest.remove_prefix(3), static_cast<char>(code);
  const char letter = rest[0];
  rest.remove_prefix(1);
  const std::size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

/// Takes a word of an inline command. A quote may open anywhere in it, but must close at its end.
inline std::optional<std::string> take_word(std::string_view& rest) {
  std::string word(rest.substr(0, rest.find_first_of(" \t\r\"'")));
  rest.remove_prefix(word.size());
  if (!rest.starts_with('"') && !rest.starts_with('\'')) return word;
  const char quote = rest[0];
  for (rest.remove_prefix(1); !rest.empty();) {
    const char letter = rest[0];
    rest.remove_prefix(1);
    if (letter == quote)
      return rest.empty() || std::isspace(static_cast<unsigned char>(rest[0])) ? std::optional(word) : std::nullopt;
    const bool escapes = letter == '\\' && !rest.empty() && (quote == '"' || rest[0] == quote);
    word += escapes ? take_escape(rest) : letter;
  }
  return std::nullopt;
}

weft::result<void> split_inline(std::string_view line, command& into, const auto& admit) {
  into.clear();
  for (std::size_t start = 0; (start = line.find_first_not_of(" \t\r\v\f")) != std::string_view::npos;) {
    line.remove_prefix(start);
    std::optional<std::string> word = take_word(line);
    if (!word) return std::errc::bad_message;
    if (const weft::result<void> admitted = admit(word->size() + sizeof(std::string)); !admitted) return admitted;
    into.push_back(*std::move(word));
  }
  return {};
}

/// The text's pages are touched as its bytes come, so that a header alone costs little.
inline weft::result<void> read_text(weft::buffered_reader& from, std::size_t size, std::string& into) {
  if (into.capacity() > 2 * (size + sizeof(std::string))) std::string().swap(into);
  if (size > longest_line) into.reserve(size + 2);
  for (std::size_t have = 0; have < size + 2; have = into.size()) {
    into.resize(std::min(size + 2, have + 4 * longest_line));
    if (const weft::result<void> read = from.read_exact(std::span(into).subspan(have)); !read) return read;
  }
  if (!into.ends_with("\r\n")) return std::errc::bad_message;
  into.resize(size);
  return {};
}

/// Reads the rest of the command that begins with `line`, or fails with std::errc::bad_message if it is malformed.
/// `admit(bytes)` is asked for the memory of each word, and may wait or fail.
weft::result<void> read_rest(weft::buffered_reader& from, std::string_view line, command& into, const auto& admit) {
  if (!line.starts_with('*')) return split_inline(line, into, admit);
  const std::optional<std::int64_t> count = to_integer(line.substr(1));
  if (!count || *count > INT32_MAX) return std::errc::bad_message;
  // The last command's texts are used again, which saves most allocations.
  into.resize(std::clamp<std::int64_t>(*count, 0, std::ssize(into)));
  for (std::int64_t index = 0; index < *count; ++index) {
    const weft::result<std::string> header = from.read_line(longest_line);
    if (!header) return header.error();
    const std::int64_t size =
        header->starts_with('$') ? to_integer(std::string_view(*header).substr(1)).value_or(-1) : -1;
    if (size < 0) return std::errc::bad_message;
    if (const weft::result<void> admitted = admit(size + sizeof(std::string)); !admitted) return admitted;
    std::string& text = index < std::ssize(into) ? into[index] : into.emplace_back();
    if (const weft::result<void> read = read_text(from, size, text); !read) return read;
  }
  return {};
}

}  // namespace resp
