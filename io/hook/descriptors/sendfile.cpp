// sendfile has no way not to block but O_NONBLOCK, which a reader of the same socket would see. So on a blocking
// socket the bytes pass through a buffer.
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/user_memory.hpp"
#include "io/hook/descriptors/hooked_transfer.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"

namespace weft::detail {

namespace {

mode_t type_of(int fd) noexcept {
  struct stat status{};
  system_call(SYS_fstat, fd, &status);
  return status.st_mode & S_IFMT;
}

// The kernel stops once the pipe is full, so it waits only at the start.
ssize_t send_to_pipe(call_site site, held_file& to, held_file& from, off_t* offset, std::size_t size) {
  hooked_call call(site);
  long outcome = 0;
  while (outcome == 0 && !ready_events(to.use(), POLLOUT)) outcome = call.await(to, never, POLLOUT);
  return call.finish(outcome == 0 ? outcome_of(real::sendfile(to.use(), from.use(), offset, size)) : outcome);
}

long copy_range(call_site site, held_file& to, held_file& from, off_t start, std::size_t size) {
  constexpr std::size_t piece = 64 << 10;
  const std::unique_ptr<char[]> buffer(new (std::nothrow) char[piece]);
  if (!buffer) return -ENOMEM;
  long done = 0;
  while (size > 0) {
    const long filled = outcome_of(pread(from.use(), buffer.get(), std::min(size, piece), start + done));
    const long sent =
        filled > 0 ? outcome_of(write_held(site, to, buffer.get(), static_cast<std::size_t>(filled))) : filled;
    if (sent <= 0) return done > 0 ? done : sent;
    done += sent;
    size = sent < filled ? 0 : size - static_cast<std::size_t>(sent);
  }
  return done;
}

ssize_t send_file(call_site site, int to, int from, off_t* offset, std::size_t size) {
  const mode_t type = is_hooked() && is_blocking(to) ? type_of(to) : 0;
  const long position = type == S_IFSOCK || type == S_IFIFO ? system_call(SYS_lseek, from, 0L, SEEK_CUR) : -1;
  if (position < 0 || flags_of(from) & O_DIRECT || (offset && !is_readable(offset)))
    return real::sendfile(to, from, offset, size);
  held_file target(to), source(from);
  if (type == S_IFIFO) return send_to_pipe(site, target, source, offset, size);

  const hooked_call call(site);
  const off_t start = offset ? *offset : position;
  const long sent = copy_range(site, target, source, start, size);
  if (sent > 0 && offset) *offset = start + sent;
  if (sent > 0 && !offset) system_call(SYS_lseek, source.use().get(), start + sent, SEEK_SET);
  return call.finish(sent);
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK ssize_t sendfile(int to, int from, off_t* offset, size_t size) noexcept {
  return send_file(WEFT_SITE, to, from, offset, size);
}

WEFT_HOOK ssize_t sendfile64(int to, int from, off64_t* offset, size_t size) noexcept {
  return send_file(WEFT_SITE, to, from, offset, size);
}
