#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <optional>
#include <weft/address.hpp>

#include "runtime/src/base/everlasting.hpp"
#include "runtime/src/base/parse_text.hpp"

namespace weft {
namespace {

using family = detail::endpoint::family;

constexpr address_errc no_problem{};
constexpr std::size_t longest_name = 254;  // DNS's limit, with the final dot

class address_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.address"; }
  std::error_condition default_error_condition(int /*code*/) const noexcept override {
    return std::errc::invalid_argument;
  }

  std::string message(int code) const override {
    switch (static_cast<address_errc>(code)) {
      case address_errc::no_port:
        return "the address has no port: write host:port";
      case address_errc::bad_port:
        return "the address's port is not a number from 0 to 65535";
      case address_errc::unclosed_bracket:
        return "the address has an unclosed bracket";
      case address_errc::unbracketed_ipv6:
        return "the address has too many colons: write an IPv6 address in brackets, as in [::1]:80";
      case address_errc::bad_ip:
        return "the address's host is not a valid IP address";
      case address_errc::bad_host_name:
        return "the address's host name is too long, or has a character that no name can have";
      case address_errc::embedded_nul:
        return "the address has an embedded NUL";
      case address_errc::empty_path:
        return "the Unix socket's path is empty";
      case address_errc::path_too_long:
        return "the Unix socket's path is too long: it may have 107 bytes";
    }
    return "unknown address error";
  }
};

// "fe80::1%eth0" names the interface that a link-local address is on.
bool parse_ipv6(std::string_view text, detail::endpoint& into) {
  if (const std::size_t mark = text.find('%'); mark != std::string_view::npos) {
    const std::string zone(text.substr(mark + 1));
    const std::optional<std::uint32_t> index = detail::parse_number<std::uint32_t>(zone);
    into.scope = index ? *index : if_nametoindex(zone.c_str());
    if (into.scope == 0) return false;
    text = text.substr(0, mark);
  }
  into.kind = family::v6;
  return inet_pton(AF_INET6, std::string(text).c_str(), into.ip.data()) == 1;
}

}  // namespace

std::error_code make_error_code(address_errc code) noexcept {
  return {static_cast<int>(code), detail::everlasting<address_category>()};
}

address::address(std::string_view text) { keep_if_bad(parse(detail::trim(text)), text); }

address::address(std::string_view host, int port) {
  host = detail::trim(host);
  const bool needs_brackets = host.find(':') != std::string_view::npos && !host.starts_with('[');
  const std::string text =
      (needs_brackets ? "[" + std::string(host) + "]" : std::string(host)) + ":" + std::to_string(port);
  keep_if_bad(parse(text), text);
}

void address::keep_if_bad(address_errc problem, std::string_view text) {
  problem_ = problem;
  if (problem == no_problem) return;
  endpoint_ = {};
  text_ = text;
}

address_errc address::parse(std::string_view text) {
  constexpr auto npos = std::string_view::npos;
  if (text.find('\0') != npos) return address_errc::embedded_nul;
  const bool bracketed = text.starts_with('[');
  const std::size_t host_end = bracketed ? text.find(']') : text.rfind(':');
  if (host_end == npos) return bracketed ? address_errc::unclosed_bracket : address_errc::no_port;
  const std::string_view host = bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end);
  const std::string_view rest = text.substr(bracketed ? host_end + 1 : host_end);
  if (!bracketed && host.find(':') != npos) return address_errc::unbracketed_ipv6;
  if (!rest.starts_with(':') || rest.size() == 1) return address_errc::no_port;

  const std::optional<std::uint16_t> port = detail::parse_number<std::uint16_t>(rest.substr(1));
  if (!port) return address_errc::bad_port;
  endpoint_.port = *port;
  return parse_host(host, bracketed);
}

address_errc address::parse_host(std::string_view host, bool is_ipv6) {
  if (is_ipv6) return parse_ipv6(host, endpoint_) ? no_problem : address_errc::bad_ip;
  if (host.empty()) {
    endpoint_.kind = family::both;
    return no_problem;
  }
  if (host.find_first_not_of("0123456789.") == std::string_view::npos) {
    endpoint_.kind = family::v4;
    return inet_pton(AF_INET, std::string(host).c_str(), endpoint_.ip.data()) == 1 ? no_problem : address_errc::bad_ip;
  }
  text_ = host;
  std::ranges::transform(text_, text_.begin(), detail::ascii_lower);
  const bool is_name = text_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
  return is_name && text_.size() <= longest_name ? no_problem : address_errc::bad_host_name;
}

std::string address::host() const {
  if (problem_ != no_problem || endpoint_.kind == family::both) return {};
  if (endpoint_.kind == family::unknown) return text_;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(endpoint_.kind == family::v4 ? AF_INET : AF_INET6, endpoint_.ip.data(), text.data(), text.size());
  return text.data() + (endpoint_.scope != 0 ? "%" + std::to_string(endpoint_.scope) : "");
}

std::string address::to_string() const {
  if (problem_ != no_problem) return text_;
  return (endpoint_.kind == family::v6 ? "[" + host() + "]" : host()) + ":" + std::to_string(port());
}

std::error_code address::error() const noexcept { return problem_ == no_problem ? std::error_code() : problem_; }

}  // namespace weft
