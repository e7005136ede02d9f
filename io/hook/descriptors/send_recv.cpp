#include <algorithm>
#include <climits>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_transfer.hpp"
#include "runtime/src/base/clock.hpp"

namespace weft::detail {

namespace {

using iovecs = std::span<const iovec>;

bool receive_may_wait(int flags) noexcept { return is_hooked() && !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)); }

// MSG_FASTOPEN connects as well, and can't be taken up again where it stopped.
bool send_may_park(int flags) noexcept {
  if (!is_hooked() || flags & MSG_DONTWAIT) return false;
  if (flags & MSG_FASTOPEN) count_blocked_call(current_fiber());
  return !(flags & MSG_FASTOPEN);
}

bool can_follow(const msghdr* message) noexcept {
  return is_readable(message) && message->msg_iovlen <= IOV_MAX && is_readable(message->msg_iov, message->msg_iovlen);
}

// MSG_WAITALL stops at such a message.
bool carries_descriptors(msghdr& received) noexcept {
  for (cmsghdr* part = CMSG_FIRSTHDR(&received); part; part = CMSG_NXTHDR(&received, part))
    if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) return true;
  return received.msg_flags & MSG_CTRUNC;
}

/// Calls `one(message)` for each until one fails or `is_enough(message)`. An error after the first isn't reported.
int each_message(mmsghdr* messages, unsigned count, auto one, auto is_enough) {
  const int callers_errno = errno;
  int done = 0;
  for (mmsghdr* message = messages; done < static_cast<int>(std::min<unsigned>(count, IOV_MAX)); ++message) {
    const ssize_t size = one(reinterpret_cast<msghdr*>(message));
    if (size < 0 && done == 0) return -1;
    if (size < 0) break;
    message->msg_len = static_cast<unsigned>(size);
    ++done;
    if (is_enough(*message)) break;
  }
  errno = callers_errno;
  return done;
}

ssize_t receive(call_site site, int fd, void* buffer, size_t size, int flags) {
  if (!receive_may_wait(flags)) return real::recv(fd, buffer, size, flags);
  const iovec piece{buffer, size};
  return hooked_transfer(site, fd, direction::in, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::recv(fd, rest[0].iov_base, rest[0].iov_len, how);
  });
}

ssize_t receive_from(call_site site, int fd, void* buffer, size_t size, int flags, sockaddr* peer,
                     socklen_t* peer_size) {
  if (!receive_may_wait(flags)) return real::recvfrom(fd, buffer, size, flags, peer, peer_size);
  const iovec piece{buffer, size};
  hooked_transfer call(site, fd, direction::in, {&piece, 1}, flags);
  return call.run([&](iovecs rest, int how) {
    if (call.has_begun()) return real::recv(fd, rest[0].iov_base, rest[0].iov_len, how);
    return real::recvfrom(fd, rest[0].iov_base, rest[0].iov_len, how, peer, peer_size);
  });
}

ssize_t receive_message(call_site site, int fd, msghdr* message, int flags) {
  if (!receive_may_wait(flags) || !can_follow(message)) return real::recvmsg(fd, message, flags);
  const msghdr asked = *message;
  hooked_transfer call(site, fd, direction::in, {asked.msg_iov, asked.msg_iovlen}, flags);
  return call.run([&](iovecs rest, int how) {
    msghdr received = message_of(rest, asked);
    const ssize_t count = real::recvmsg(fd, &received, how);
    if (count < 0) return count;
    *message = message_of({asked.msg_iov, asked.msg_iovlen}, received);
    if (flags & MSG_WAITALL && carries_descriptors(received)) call.end_here();
    return count;
  });
}

ssize_t send_message(call_site site, int fd, const msghdr* message, int flags) {
  if (!send_may_park(flags) || !can_follow(message)) return real::sendmsg(fd, message, flags);
  hooked_transfer call(site, fd, direction::out, {message->msg_iov, message->msg_iovlen}, flags);
  return call.run([&](iovecs rest, int how) {
    // Descriptors and credentials go with the first bytes alone.
    const msghdr part = message_of(rest, call.has_begun() ? msghdr{} : *message);
    return real::sendmsg(fd, &part, how);
  });
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  return receive(WEFT_SITE, fd, buffer, size, flags);
}

WEFT_HOOK ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
  require_room(size, room);
  return receive(WEFT_SITE, fd, buffer, size, flags);
}

WEFT_HOOK ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* peer, socklen_t* peer_size) {
  return receive_from(WEFT_SITE, fd, buffer, size, flags, peer, peer_size);
}

WEFT_HOOK ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* peer,
                                 socklen_t* peer_size) {
  require_room(size, room);
  return receive_from(WEFT_SITE, fd, buffer, size, flags, peer, peer_size);
}

WEFT_HOOK ssize_t recvmsg(int fd, msghdr* message, int flags) { return receive_message(WEFT_SITE, fd, message, flags); }

WEFT_HOOK ssize_t send(int fd, const void* buffer, size_t size, int flags) {
  if (!send_may_park(flags)) return real::send(fd, buffer, size, flags);
  const iovec piece{const_cast<void*>(buffer), size};
  return hooked_transfer(WEFT_SITE, fd, direction::out, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::send(fd, rest[0].iov_base, rest[0].iov_len, how);
  });
}

WEFT_HOOK ssize_t sendto(int fd, const void* buffer, size_t size, int flags, const sockaddr* peer,
                         socklen_t peer_size) {
  if (!send_may_park(flags)) return real::sendto(fd, buffer, size, flags, peer, peer_size);
  const iovec piece{const_cast<void*>(buffer), size};
  return hooked_transfer(WEFT_SITE, fd, direction::out, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::sendto(fd, rest[0].iov_base, rest[0].iov_len, how, peer, peer_size);
  });
}

WEFT_HOOK ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  return send_message(WEFT_SITE, fd, message, flags);
}

// As in the kernel, the timeout is looked at only after each message.
WEFT_HOOK int recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout) {
  if (!receive_may_wait(flags) || (timeout && !(is_readable(timeout) && is_valid(*timeout))) || !is_blocking(fd))
    return real::recvmmsg(fd, messages, count, flags, timeout);
  const weft::clock::time_point until = timeout ? time_after(*timeout) : never;
  int how = flags & ~MSG_WAITFORONE;
  auto is_enough = [&](const mmsghdr& /*last*/) {
    if (flags & MSG_WAITFORONE) how |= MSG_DONTWAIT;
    if (timeout) *timeout = to_timespec(time_until(until));
    return has_passed(until);
  };
  auto receive_one = [&, site = WEFT_SITE](msghdr* one) { return receive_message(site, fd, one, how); };
  return each_message(messages, count, receive_one, is_enough);
}

WEFT_HOOK int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  if (!send_may_park(flags) || !is_blocking(fd)) return real::sendmmsg(fd, messages, count, flags);
  auto was_cut_short = [](const mmsghdr& last) {
    std::size_t size = 0;
    for (const iovec& piece : iovecs(last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen)) size += piece.iov_len;
    return last.msg_len < size;
  };
  auto send_one = [&, site = WEFT_SITE](const msghdr* one) { return send_message(site, fd, one, flags); };
  return each_message(messages, count, send_one, was_cut_short);
}
