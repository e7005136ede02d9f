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

// A read that would wait for more stops at such a message.
bool carries_descriptors(msghdr& received) noexcept {
  for (cmsghdr* part = CMSG_FIRSTHDR(&received); part; part = CMSG_NXTHDR(&received, part))
    if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) return true;
  return received.msg_flags & MSG_CTRUNC;
}

/// Calls `one(message)` for each until one fails or `is_enough(message)`. Only the first one's failure is the call's.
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
  held_file file(fd);
  return hooked_transfer(site, file, direction::in, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::recv(file.use(), rest[0].iov_base, rest[0].iov_len, how);
  });
}

ssize_t receive_from(call_site site, int fd, void* buffer, size_t size, int flags, sockaddr* peer,
                     socklen_t* peer_size) {
  if (!receive_may_wait(flags)) return real::recvfrom(fd, buffer, size, flags, peer, peer_size);
  const iovec piece{buffer, size};
  held_file file(fd);
  hooked_transfer call(site, file, direction::in, {&piece, 1}, flags);
  return call.run([&](iovecs rest, int how) {
    if (call.has_begun()) return real::recv(file.use(), rest[0].iov_base, rest[0].iov_len, how);
    return real::recvfrom(file.use(), rest[0].iov_base, rest[0].iov_len, how, peer, peer_size);
  });
}

// A socket reports its error once. After the first message of a batch, the kernel leaves it for the next call.
ssize_t receive_message(call_site site, held_file& file, msghdr* message, int flags, bool leaves_error = false) {
  auto attempt = [&](msghdr* into, int how) -> ssize_t {
    if (leaves_error && ready_events(file.use(), 0) & POLLERR) return errno = EIO, -1;
    return real::recvmsg(file.use(), into, how);
  };
  if (flags & MSG_DONTWAIT || !can_follow(message)) return attempt(message, flags);
  const msghdr asked = *message;
  hooked_transfer call(site, file, direction::in, {asked.msg_iov, asked.msg_iovlen}, flags);
  return call.run([&](iovecs rest, int how) {
    msghdr received = message_of(rest, asked);
    const ssize_t count = attempt(&received, how);
    if (count < 0) return count;
    *message = message_of({asked.msg_iov, asked.msg_iovlen}, received);
    if (carries_descriptors(received)) call.end_here();
    return count;
  });
}

ssize_t send_message(call_site site, held_file& file, const msghdr* message, int flags) {
  if (!can_follow(message)) return real::sendmsg(file.use(), message, flags);
  hooked_transfer call(site, file, direction::out, {message->msg_iov, message->msg_iovlen}, flags);
  return call.run([&](iovecs rest, int how) {
    // Descriptors and credentials go with the first bytes alone.
    const msghdr part = message_of(rest, call.has_begun() ? msghdr{} : *message);
    return real::sendmsg(file.use(), &part, how);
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

WEFT_HOOK ssize_t recvmsg(int fd, msghdr* message, int flags) {
  if (!receive_may_wait(flags)) return real::recvmsg(fd, message, flags);
  held_file file(fd);
  return receive_message(WEFT_SITE, file, message, flags);
}

WEFT_HOOK ssize_t send(int fd, const void* buffer, size_t size, int flags) {
  if (!send_may_park(flags)) return real::send(fd, buffer, size, flags);
  const iovec piece{const_cast<void*>(buffer), size};
  held_file file(fd);
  return hooked_transfer(WEFT_SITE, file, direction::out, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::send(file.use(), rest[0].iov_base, rest[0].iov_len, how);
  });
}

WEFT_HOOK ssize_t sendto(int fd, const void* buffer, size_t size, int flags, const sockaddr* peer,
                         socklen_t peer_size) {
  if (!send_may_park(flags)) return real::sendto(fd, buffer, size, flags, peer, peer_size);
  const iovec piece{const_cast<void*>(buffer), size};
  held_file file(fd);
  return hooked_transfer(WEFT_SITE, file, direction::out, {&piece, 1}, flags).run([&](iovecs rest, int how) {
    return real::sendto(file.use(), rest[0].iov_base, rest[0].iov_len, how, peer, peer_size);
  });
}

WEFT_HOOK ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (!send_may_park(flags)) return real::sendmsg(fd, message, flags);
  held_file file(fd);
  return send_message(WEFT_SITE, file, message, flags);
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
  held_file file(fd);
  auto receive_one = [&, site = WEFT_SITE](msghdr* one) {
    return receive_message(site, file, one, how, one != &messages->msg_hdr);
  };
  return each_message(messages, count, receive_one, is_enough);
}

WEFT_HOOK int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  if (!send_may_park(flags) || !is_blocking(fd)) return real::sendmmsg(fd, messages, count, flags);
  auto was_cut_short = [](const mmsghdr& last) {
    std::size_t size = 0;
    for (const iovec& piece : iovecs(last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen)) size += piece.iov_len;
    return last.msg_len < size;
  };
  held_file file(fd);
  auto send_one = [&, site = WEFT_SITE](const msghdr* one) { return send_message(site, file, one, flags); };
  return each_message(messages, count, send_one, was_cut_short);
}
