#pragma once

#include <span>
#include <weft/address.hpp>
#include <weft/detail/socket.hpp>

namespace weft::detail {

struct tcp_connection {
  socket stream;
  endpoint peer;
};

/// The first of `candidates` to answer. They start in order, each when the one before has failed or has had its head
/// start, and earlier attempts stay in the race, as RFC 8305 has it.
result<tcp_connection> connect_to_any(std::span<const endpoint> candidates);

}  // namespace weft::detail
