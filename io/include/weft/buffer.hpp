// What reads and writes take: any contiguous range of char, unsigned char or std::byte.
#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <weft/detail/compiler_check.hpp>

namespace weft {
namespace detail {

template <class T>
concept byte_like = std::same_as<T, char> || std::same_as<T, unsigned char> || std::same_as<T, std::byte>;

template <class Range>
concept byte_range = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     byte_like<std::ranges::range_value_t<Range>>;

template <class Range>
concept writable_byte_range =
    byte_range<Range> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

template <class Range>
concept char_array =
    std::is_array_v<std::remove_reference_t<Range>> && std::same_as<std::ranges::range_value_t<Range>, char>;

[[noreturn]] void refuse_binary_array();

inline std::string_view text_in(std::string_view array) {
  const std::size_t end = array.find('\0');
  if (array.find_first_not_of('\0', end) != std::string_view::npos) refuse_binary_array();
  return array.substr(0, end);
}

}  // namespace detail

/// A view of memory to read into.
class mutable_buffer : public std::span<std::byte> {
 public:
  mutable_buffer() = default;
  /// Views `bytes`.
  template <detail::writable_byte_range Range>
  mutable_buffer(Range&& bytes) noexcept  // NOLINT(bugprone-forwarding-reference-overload): a copy means the same.
      : span(reinterpret_cast<std::byte*>(std::ranges::data(bytes)), std::ranges::size(bytes)) {}
};

/// A view of memory to write from. A string literal counts as a std::string_view, so without its NUL.
class const_buffer : public std::span<const std::byte> {
 public:
  const_buffer() = default;
  /// Views `bytes`.
  template <detail::byte_range Range>
    requires(!detail::char_array<Range>)
  const_buffer(Range&& bytes) noexcept  // NOLINT(bugprone-forwarding-reference-overload): a copy means the same.
      : span(reinterpret_cast<const std::byte*>(std::ranges::data(bytes)), std::ranges::size(bytes)) {}

  /// Views a literal up to its first NUL. Throws std::invalid_argument if the array has data after that, which would be
  /// lost.
  template <std::size_t Size>
  const_buffer(const char (&literal)[Size]) : const_buffer(detail::text_in(std::string_view(literal, Size))) {}
  /// Refused, because it is seldom full: say how much of it to write, as in `std::string_view(buffer, size)`.
  template <std::size_t Size>
  const_buffer(char (&buffer)[Size]) = delete;

  /// A NUL-terminated string.
  template <std::same_as<const char*> Pointer>
  const_buffer(const Pointer& text) noexcept : const_buffer(std::string_view(text)) {}
};

}  // namespace weft
