// The names that glibc's headers substitute under _FORTIFY_SOURCE and _FILE_OFFSET_BITS=64. Inside glibc they go
// straight to the system call.
#include <cstdarg>

#include "io/hook/real_calls.hpp"

extern "C" [[noreturn]] void __chk_fail();

namespace {

void require_room(std::size_t wanted, std::size_t room) {
  if (wanted > room) __chk_fail();
}

}  // namespace

WEFT_HOOK ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  require_room(size, room);
  return read(fd, buffer, size);
}

WEFT_HOOK ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
  require_room(size, room);
  return recv(fd, buffer, size, flags);
}

WEFT_HOOK ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* peer,
                                 socklen_t* peer_size) {
  require_room(size, room);
  return recvfrom(fd, buffer, size, flags, peer, peer_size);
}

WEFT_HOOK int __poll_chk(pollfd* set, nfds_t size, int timeout, size_t room) {
  require_room(size, room / sizeof *set);
  return poll(set, size, timeout);
}

WEFT_HOOK int __ppoll_chk(pollfd* set, nfds_t size, const timespec* timeout, const sigset_t* mask, size_t room) {
  require_room(size, room / sizeof *set);
  return ppoll(set, size, timeout, mask);
}

WEFT_HOOK ssize_t preadv64v2(int fd, const iovec* pieces, int count, off64_t offset, int flags) {
  return preadv2(fd, pieces, count, offset, flags);
}

WEFT_HOOK ssize_t pwritev64v2(int fd, const iovec* pieces, int count, off64_t offset, int flags) {
  return pwritev2(fd, pieces, count, offset, flags);
}

WEFT_HOOK ssize_t sendfile64(int to, int from, off64_t* offset, size_t size) noexcept {
  return sendfile(to, from, offset, size);
}

WEFT_HOOK int fcntl64(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  return fcntl(fd, command, argument);
}

// What `signal` is in strict ISO C.
WEFT_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept { return sysv_signal(number, handler); }
