// As with sockets, each call copies the key and never looks at the object again.
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <weft/pipe_stream.hpp>

#include "io/src/pipe_ends.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/whole_transfer.hpp"
#include "runtime/src/base/sigpipe_held_off.hpp"

namespace weft {

using namespace detail;

namespace {

result<std::size_t> read_pipe(descriptor_key key, std::span<std::byte> into) noexcept {
  const result<std::size_t> count = call_until_ready(
      key, {direction::in, "pipe read"}, [&](int fd) { return system_call(SYS_read, fd, into.data(), into.size()); });
  tell_tsan_of_socket_read();
  return count && *count == 0 && !into.empty() ? errc::closed : count;
}

result<std::size_t> write_pipe(descriptor_key key, std::span<const std::byte> from) noexcept {
  tell_tsan_of_socket_write();
  return call_until_ready(key, {direction::out, "pipe write"}, [&](int fd) {
    const sigpipe_held_off quiet;
    return system_call(SYS_write, fd, from.data(), from.size());
  });
}

}  // namespace

result<std::pair<pipe_stream, pipe_stream>> pipe_stream::pair() noexcept {
  std::array<int, 2> ends{};
  if (const long failed = open_pipe(ends, 0)) return error_of(failed);
  result<pipe_stream> reader = adopt(ends[0]), writer = adopt(ends[1]);
  if (!reader) close_descriptor(ends[0]);
  if (!writer) close_descriptor(ends[1]);
  if (!reader || !writer) return reader ? writer.error() : reader.error();
  return std::pair(*std::move(reader), *std::move(writer));
}

result<pipe_stream> pipe_stream::adopt(int fd) noexcept {
  struct stat kind{};
  if (const long failed = system_call(SYS_fstat, fd, &kind)) return error_of(failed);
  if (!S_ISFIFO(kind.st_mode)) return std::errc::invalid_argument;
  int on = 1;
  if (const long failed = system_call(SYS_ioctl, fd, FIONBIO, &on)) return error_of(failed);
  return descriptor::adopt(fd).transform([](descriptor_key key) {
    pipe_stream end;
    end.owner_ = detail::socket(key);
    return end;
  });
}

result<std::size_t> pipe_stream::read(mutable_buffer into) noexcept { return read_pipe(access::key(owner_), into); }

result<void> pipe_stream::read_exact(mutable_buffer into) noexcept {
  return transfer_whole(into, [key = access::key(owner_)](std::span<std::byte> rest) { return read_pipe(key, rest); });
}

result<std::size_t> pipe_stream::write(const_buffer from) noexcept { return write_pipe(access::key(owner_), from); }

result<void> pipe_stream::write_all(const_buffer from) noexcept {
  return transfer_whole(from,
                        [key = access::key(owner_)](std::span<const std::byte> rest) { return write_pipe(key, rest); });
}

}  // namespace weft
