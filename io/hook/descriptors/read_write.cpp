// read and write, on any kind of descriptor. None of this touches O_NONBLOCK, which other threads and processes see.
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <array>
#include <climits>

#include "io/hook/base/on_blocking_pool.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_transfer.hpp"
#include "runtime/src/base/gvisor.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"

namespace weft::detail {

namespace {

/// Finds out, from the errors that it gets, how to try a descriptor without blocking.
class any_transfer {
 public:
  any_transfer(call_site site, held_file& file, direction way, std::span<const iovec> pieces) noexcept
      : transfer_(site, file, way, pieces, 0), file_(file), reads_(way == direction::in) {}

  ssize_t run() {
    return transfer_.run([this](std::span<const iovec> rest, int flags) { return attempt(rest, flags); });
  }

 private:
  enum class method : std::uint8_t { dont_wait, no_wait, poll_first, directly };

  ssize_t attempt(std::span<const iovec> rest, int flags) {
    if (method_ == method::dont_wait) {
      if (const ssize_t count = on_socket(rest, flags); count >= 0 || errno != ENOTSOCK) return count;
      classify();
    }
    if (method_ == method::no_wait) {
      const auto call = reads_ ? +real::preadv2 : +real::pwritev2;
      const ssize_t count = call(file_.use(), rest.data(), static_cast<int>(rest.size()), -1, RWF_NOWAIT);
      // EPERM is from a sandbox that doesn't know the call. If it is the descriptor's own, the plain call gives it
      // again.
      if (count >= 0 || (errno != EOPNOTSUPP && errno != EPERM)) return count;
      method_ = method::poll_first;
    }
    if (method_ == method::poll_first) return if_ready(rest);
    transfer_.end_without_yielding();
    return plainly(rest);
  }

  ssize_t on_socket(std::span<const iovec> rest, int flags) const {
    if (rest.size() == 1)
      return reads_ ? real::recv(file_.use(), rest[0].iov_base, rest[0].iov_len, flags)
                    : real::send(file_.use(), rest[0].iov_base, rest[0].iov_len, flags);
    msghdr gathered = message_of(rest);
    return reads_ ? real::recvmsg(file_.use(), &gathered, flags) : real::sendmsg(file_.use(), &gathered, flags);
  }

  ssize_t plainly(std::span<const iovec> rest) const {
    if (rest.size() > 1)
      return (reads_ ? +real::readv : +real::writev)(file_.use(), rest.data(), static_cast<int>(rest.size()));
    return reads_ ? real::read(file_.use(), rest[0].iov_base, rest[0].iov_len)
                  : real::write(file_.use(), rest[0].iov_base, rest[0].iov_len);
  }

  // RWF_NOWAIT would cut short a read of a file or of /dev/zero. An eventfd and its like have no type.
  void classify() noexcept {
    struct stat status{};
    system_call(SYS_fstat, file_.use().get(), &status);
    is_pipe_ = S_ISFIFO(status.st_mode);
    method_ = is_pipe_ || !(status.st_mode & S_IFMT) ? method::no_wait : method::directly;
    if (S_ISCHR(status.st_mode) || (method_ == method::no_wait && runs_under_gvisor())) method_ = method::poll_first;
  }

  // For terminals, named pipes and old kernels. It blocks the thread if another reader or writer comes in between.
  ssize_t if_ready(std::span<const iovec> rest) {
    const bool is_ready = ready_events(file_.use(), reads_ ? POLLIN : POLLOUT) != 0;
    const long flags = flags_of(file_.use());
    const bool may_wait = !(flags & O_NONBLOCK) && (flags & O_ACCMODE) != (reads_ ? O_WRONLY : O_RDONLY);
    termios mode{};
    const bool is_terminal = may_wait && !is_pipe_ && tcgetattr(file_.use(), &mode) == 0;
    const bool ends_by_itself = is_terminal && reads_ && !(mode.c_lflag & ICANON) && mode.c_cc[VMIN] == 0;
    if (may_wait && !is_ready && is_pipe_ && reads_ && has_no_writer()) return 0;
    if (may_wait && !is_ready && !ends_by_itself) return errno = EAGAIN, -1;

    if (may_wait && is_pipe_ && !reads_) {
      auto write = [&] { return write_what_fits(rest); };
      return has_room_in_pipe() ? write() : on_blocking_pool(transfer_.site(), pool_kind::files, write);
    }
    // A terminal that is writable has room for a line.
    constexpr std::size_t line = 256;
    if (!is_pipe_) transfer_.end_without_yielding();
    const bool may_take_long = is_terminal && (reads_ ? !is_ready && mode.c_cc[VTIME] > 0 : exceeds(line, rest));
    return may_take_long ? on_blocking_pool(transfer_.site(), pool_kind::files, [&] { return plainly(rest); })
                         : plainly(rest);
  }

  // poll reports no hang-up on a named pipe that has yet to have a writer, although a read of it ends at once. tee
  // tells, and takes nothing out.
  bool has_no_writer() const noexcept {
    std::array<int, 2> ends{};
    if (system_call(SYS_pipe2, ends.data(), O_CLOEXEC) != 0) return false;
    const scoped_fd unread(ends[0]), copy(ends[1]);
    return system_call(SYS_tee, file_.use().get(), copy.get(), 1UL, SPLICE_F_NONBLOCK) == 0;
  }

  // A pipe that is writable has room for PIPE_BUF bytes, but under gVisor only for one.
  bool has_room_in_pipe() const noexcept {
    int unread = 0;
    return !runs_under_gvisor() || (system_call(SYS_ioctl, file_.use().get(), FIONREAD, &unread) == 0 &&
                                    system_call(SYS_fcntl, file_.use().get(), F_GETPIPE_SZ) - unread >= PIPE_BUF);
  }

  ssize_t write_what_fits(std::span<const iovec> rest) const {
    if (!exceeds(PIPE_BUF, rest)) return plainly(rest);
    const iovec& first = *std::ranges::find_if(rest, &iovec::iov_len);
    return real::write(file_.use(), first.iov_base, std::min<std::size_t>(first.iov_len, PIPE_BUF));
  }

  static bool exceeds(std::size_t limit, std::span<const iovec> pieces) noexcept {
    std::size_t size = 0;
    return std::ranges::any_of(pieces, [&](const iovec& piece) { return (size += piece.iov_len) > limit; });
  }

  hooked_transfer transfer_;
  held_file& file_;
  bool reads_;
  bool is_pipe_ = false;
  method method_ = method::dont_wait;
};

// A call with no room never waits, but the recv that would stand in for it does.
bool is_worth_hooking(const iovec* pieces, int count) noexcept {
  return is_hooked() && count > 0 && count <= IOV_MAX && is_readable(pieces, static_cast<std::size_t>(count)) &&
         std::any_of(pieces, pieces + count, [](const iovec& piece) { return piece.iov_len > 0; });
}

ssize_t read_any(call_site site, int fd, void* buffer, std::size_t size) {
  if (!is_hooked() || size == 0) return real::read(fd, buffer, size);
  const iovec piece{buffer, size};
  held_file file(fd);
  return any_transfer(site, file, direction::in, {&piece, 1}).run();
}

ssize_t transfer_pieces(call_site site, direction way, int fd, const iovec* pieces, int count) {
  if (!is_worth_hooking(pieces, count)) return (way == direction::in ? +real::readv : +real::writev)(fd, pieces, count);
  held_file file(fd);
  return any_transfer(site, file, way, {pieces, pieces + count}).run();
}

// With an offset, these work only on files.
ssize_t transfer_at(call_site site, direction way, int fd, const iovec* pieces, int count, off_t offset, int flags) {
  if (offset == -1 && flags == 0) return transfer_pieces(site, way, fd, pieces, count);
  return (way == direction::in ? +real::preadv2 : +real::pwritev2)(fd, pieces, count, offset, flags);
}

ssize_t write_any(call_site site, int fd, const void* buffer, std::size_t size) {
  if (!is_hooked()) return real::write(fd, buffer, size);
  held_file file(fd);
  return write_held(site, file, buffer, size);
}

}  // namespace

ssize_t write_held(call_site site, held_file& file, const void* buffer, std::size_t size) {
  const iovec piece{const_cast<void*>(buffer), size};
  return any_transfer(site, file, direction::out, {&piece, 1}).run();
}

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK ssize_t read(int fd, void* buffer, size_t size) { return read_any(WEFT_SITE, fd, buffer, size); }

WEFT_HOOK ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  require_room(size, room);
  return read_any(WEFT_SITE, fd, buffer, size);
}

WEFT_HOOK ssize_t write(int fd, const void* buffer, size_t size) { return write_any(WEFT_SITE, fd, buffer, size); }

WEFT_HOOK ssize_t readv(int fd, const iovec* pieces, int count) {
  return transfer_pieces(WEFT_SITE, direction::in, fd, pieces, count);
}

WEFT_HOOK ssize_t writev(int fd, const iovec* pieces, int count) {
  return transfer_pieces(WEFT_SITE, direction::out, fd, pieces, count);
}

#define WEFT_TRANSFER_AT_HOOK(name, way)                                                    \
  WEFT_HOOK ssize_t name(int fd, const iovec* pieces, int count, off_t offset, int flags) { \
    return transfer_at(WEFT_SITE, direction::way, fd, pieces, count, offset, flags);        \
  }

WEFT_TRANSFER_AT_HOOK(preadv2, in)
WEFT_TRANSFER_AT_HOOK(preadv64v2, in)
WEFT_TRANSFER_AT_HOOK(pwritev2, out)
WEFT_TRANSFER_AT_HOOK(pwritev64v2, out)

WEFT_HOOK int eventfd_read(int fd, eventfd_t* value) {
  return read_any(WEFT_SITE, fd, value, sizeof *value) < 0 ? -1 : 0;
}

WEFT_HOOK int eventfd_write(int fd, eventfd_t value) {
  return write_any(WEFT_SITE, fd, &value, sizeof value) < 0 ? -1 : 0;
}
