#pragma once

#include "io/src/socket_address.hpp"
#include "runtime/src/poll/descriptor.hpp"

namespace weft::detail {

/// Waits for a connection on any listening socket. It rides out every failure that isn't the listener's own, so that
/// an accept loop ends only when it is closed or interrupted.
result<descriptor_key> accept_connection(descriptor_key listener, socket_address& peer) noexcept;

/// The same, but errc::would_block if there is none, and the error itself if there is no descriptor for it.
result<descriptor_key> try_accept_connection(descriptor_key listener, socket_address& peer) noexcept;

}  // namespace weft::detail
