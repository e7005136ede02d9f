// Waits on any descriptor that poll(2) takes: a pipe, an eventfd, or the socket of a library's non-blocking interface.
//
//   while (PQisBusy(db) && weft::wait_readable(PQsocket(db))) PQconsumeInput(db);
#pragma once

#include <weft/result.hpp>

namespace weft {

/// Succeeds once the descriptor is ready, has hung up or has an error, as poll(2) would say; a regular file always is.
/// Its flags are left alone. Closing one of weft's own sockets fails the wait with std::errc::bad_file_descriptor. weft
/// can't see any other descriptor being closed, so cancel the waiter first.
[[nodiscard]] result<void> wait_readable(int fd) noexcept;
/// The same for writing.
[[nodiscard]] result<void> wait_writable(int fd) noexcept;

}  // namespace weft
