#pragma once

#include <string_view>
#include <system_error>
#include <vector>
#include <weft/address.hpp>
#include <weft/result.hpp>

namespace weft {

/// The category of getaddrinfo's EAI_ codes.
const std::error_category& resolver_category() noexcept;

/// The numeric addresses of `host`, best first and never none. It asks the system's resolver on the blocking pool, so
/// /etc/hosts and nsswitch.conf apply and look-ups overlap. An interrupt abandons the look-up.
[[nodiscard]] result<std::vector<address>> resolve(std::string_view host, int port);
/// @overload
[[nodiscard]] result<std::vector<address>> resolve(const address& where);

}  // namespace weft
