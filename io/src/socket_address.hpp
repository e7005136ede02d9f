#pragma once

#include <sys/socket.h>

#include <weft/address.hpp>

namespace weft::detail {

/// An address as the kernel takes and gives it.
struct socket_address {
  /// Room for the kernel to fill.
  socket_address() = default;
  /// `both` becomes IPv6's wildcard.
  explicit socket_address(const endpoint& from) noexcept;

  /// An IPv4 peer of a dual-stack socket comes out as IPv4.
  endpoint to_endpoint() const noexcept;

  /// What the kernel says of a socket's own end. Of no family if that fails.
  static socket_address local_to(std::uint64_t key) noexcept;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

}  // namespace weft::detail
