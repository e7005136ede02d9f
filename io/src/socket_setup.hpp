// Making, adopting and binding sockets: what TCP, UDP and Unix sockets have in common before they carry anything.
#pragma once

#include <weft/address.hpp>
#include <weft/detail/socket.hpp>
#include <weft/listen_options.hpp>

#include "runtime/src/poll/descriptor.hpp"

namespace weft::detail {

/// These give zero or the value, or minus the error.
long set_int_option(int fd, int level, int name, int value) noexcept;
long int_option(int fd, int level, int name) noexcept;

/// Takes over the result of a call that makes a non-blocking descriptor, and closes it if that fails.
result<descriptor_key> own_new_descriptor(long outcome) noexcept;

/// Sets TCP_NODELAY. A listener's is inherited by every connection that it accepts.
result<socket> without_delay(result<socket> made) noexcept;

/// Non-blocking, and closed on exec.
result<socket> open_socket(int family, int type) noexcept;
result<socket> open_bound(const endpoint& local, int type, listen_options how) noexcept;

struct socket_kind {
  bool is_unix;
  int type;
  bool listening = false;
};

/// Makes a socket of that kind non-blocking, and takes it over. If it fails, the descriptor stays the caller's.
result<socket> adopt_socket(int fd, socket_kind kind) noexcept;

/// An address that has no host means this machine when it is the peer.
endpoint as_peer(const endpoint& given) noexcept;
address local_address_of(descriptor_key key) noexcept;

/// If nothing has a local port, Linux may give that very port to a socket that connects to it. Such a socket reads what
/// it writes, and keeps the server from binding. The answer is known as soon as connect(2) has been called.
bool is_own_peer(int fd, const endpoint& peer) noexcept;
/// Makes its close send a reset, and free the port at once.
long reset_on_close(int fd) noexcept;

}  // namespace weft::detail
