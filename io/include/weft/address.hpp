// Where to listen or connect: "127.0.0.1:80", "[::1]:80", "db.internal:5432", or ":8080" for all interfaces.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>
#include <weft/result.hpp>

namespace weft {

/// What is wrong with the text of an address. Each compares equal to std::errc::invalid_argument.
enum class address_errc {
  no_port = 1,
  bad_port,
  unclosed_bracket,
  unbracketed_ipv6,
  bad_ip,
  bad_host_name,
  embedded_nul,
  empty_path,
  path_too_long,
};

/// Found by std::error_code's constructor.
std::error_code make_error_code(address_errc code) noexcept;

namespace detail {

/// An IP address and a port, small enough for every socket to keep one.
struct endpoint {
  enum class family : std::uint8_t { unknown, v4, v6, both };

  std::array<std::uint8_t, 16> ip{};
  std::uint32_t scope = 0;
  std::uint16_t port = 0;
  family kind = family::unknown;

  bool operator==(const endpoint&) const = default;
};

}  // namespace detail

/// A host and a port. Making one never fails: `bind` and `connect` report bad text, and so does error().
/// White space around the text and the case of its letters don't matter.
class address {
 public:
  address() = default;
  /// Parses `host:port`.
  address(std::string_view text);
  /// @overload
  address(const char* text) : address(std::string_view(text ? text : "")) {}
  /// @overload
  address(const std::string& text) : address(std::string_view(text)) {}
  /// An IPv6 `host` needs no brackets here, and an empty one means all interfaces.
  address(std::string_view host, int port);
  /// For weft's own use.
  explicit address(const detail::endpoint& numeric) noexcept : endpoint_(numeric), problem_() {}

  /// Without brackets.
  std::string host() const;
  /// Zero if the text was bad.
  std::uint16_t port() const noexcept { return endpoint_.port; }
  /// The canonical text, or the text as it was given if that was bad.
  std::string to_string() const;
  /// Why the text was bad, or the empty code.
  std::error_code error() const noexcept;

  /// Of `unknown` family if the host is a name.
  const detail::endpoint& numeric() const noexcept { return endpoint_; }

  /// Compares what the text means, and looks no name up.
  bool operator==(const address&) const = default;

 private:
  address_errc parse(std::string_view text);
  address_errc parse_host(std::string_view host, bool is_ipv6);
  void keep_if_bad(address_errc problem, std::string_view text);

  detail::endpoint endpoint_;
  address_errc problem_ = address_errc::no_port;
  std::string text_;  // a host name in lower case, or bad text
};

}  // namespace weft

/// Lets an address_errc convert to a std::error_code.
template <>
struct std::is_error_code_enum<weft::address_errc> : std::true_type {};

/// Lets an address be the key of an unordered container.
template <>
struct std::hash<weft::address> {
  /// Equal addresses have equal hashes.
  std::size_t operator()(const weft::address& where) const { return std::hash<std::string>()(where.to_string()); }
};
