#include "io/src/socket_address.hpp"

#include <netinet/in.h>

#include <cstring>

#include "io/src/socket_call.hpp"

namespace weft::detail {

socket_address::socket_address(const endpoint& from) noexcept {
  if (from.kind == endpoint::family::v4) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(from.port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&v4.sin_addr, from.ip.data(), sizeof v4.sin_addr);
    std::memcpy(&storage, &v4, size = sizeof v4);
  } else {
    sockaddr_in6 v6{};
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(from.port);
    v6.sin6_scope_id = from.scope;
    std::memcpy(&v6.sin6_addr, from.ip.data(), sizeof v6.sin6_addr);
    std::memcpy(&storage, &v6, size = sizeof v6);
  }
}

socket_address socket_address::local_to(descriptor_key key) noexcept {
  socket_address raw;
  call_on(key, [&](int fd) { return system_call(SYS_getsockname, fd, &raw.storage, &raw.size); });
  return raw;
}

endpoint socket_address::to_endpoint() const noexcept {
  endpoint to;
  if (storage.ss_family == AF_INET) {
    sockaddr_in v4;
    std::memcpy(&v4, &storage, sizeof v4);
    to = {.port = ntohs(v4.sin_port), .kind = endpoint::family::v4};
    std::memcpy(to.ip.data(), &v4.sin_addr, sizeof v4.sin_addr);
  } else if (storage.ss_family == AF_INET6) {
    sockaddr_in6 v6;
    std::memcpy(&v6, &storage, sizeof v6);
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr);
    const std::size_t skipped = mapped ? sizeof(in6_addr) - sizeof(in_addr) : 0;
    to = {.scope = v6.sin6_scope_id,
          .port = ntohs(v6.sin6_port),
          .kind = mapped ? endpoint::family::v4 : endpoint::family::v6};
    std::memcpy(to.ip.data(), v6.sin6_addr.s6_addr + skipped, sizeof(in6_addr) - skipped);
  }
  return to;
}

}  // namespace weft::detail
