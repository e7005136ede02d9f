// Reads values as people type them. Letter case and surrounding white space never matter.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace weft::detail {

/// A word and the number that it stands for: a unit and its size, or a choice and its index.
struct spelling {
  std::string_view word;
  std::uint64_t value;
};

std::string_view trim(std::string_view text) noexcept;

/// Not tolower, which follows the program's locale.
constexpr char ascii_lower(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Decimal digits, and nothing around them.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && rest == text.end() ? std::optional(number) : std::nullopt;
}

/// One of `words`.
std::optional<std::uint64_t> parse_word(std::string_view text, std::span<const spelling> words);

/// A number that isn't negative, and then one of `units`: "64k", "1.5 MiB". The smallest unit has no fractions. Zero
/// needs no unit, and neither does anything else if "" is among them.
std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const spelling> units);

/// A signal as kill(1) takes it, with or without "SIG": "USR1", "SIGRTMIN+2", "10". Or else one of `words`.
std::optional<std::uint64_t> parse_signal(std::string_view text, std::span<const spelling> words);

}  // namespace weft::detail
