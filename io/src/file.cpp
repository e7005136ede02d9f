#include <sys/stat.h>

#include <weft/blocking.hpp>
#include <weft/file.hpp>

#include "io/src/cached_read.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"
#include "runtime/src/api/blocking.hpp"

namespace weft {

using namespace detail;

namespace {

/// Calls return a count, or minus the error.
template <class Call>
result<std::size_t> on_pool(const char* action, Call call) noexcept {
  auto restarted = [&] {
    long outcome = -EINTR;
    while (outcome == -EINTR) outcome = call();
    return outcome;
  };
  blocking_call<decltype(restarted)&> work(restarted);
  if (const result<void> ran = run_on_pool(pool_kind::files, work, action, interruptible); !ran) return failure{ran};
  const long outcome = work.take();
  if (outcome < 0) return error_of(outcome);
  return static_cast<std::size_t>(outcome);
}

template <class Call>
result<std::size_t> on_pool(const char* action, descriptor_key key, Call call) noexcept {
  return on_pool(action, [key, &call] { return call_on(key, call); });
}

// Goes on until the buffer or the file ends.
template <class Byte>
long transfer(long number, int fd, std::span<Byte> buffer, std::uint64_t offset) noexcept {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const long count = system_call(number, fd, buffer.data() + done, buffer.size() - done, offset + done);
    if (count < 0) return count;
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return static_cast<long>(done);
}

}  // namespace

result<file> file::open(const std::string& path, int flags, mode_t mode) noexcept {
  if (path.find('\0') != std::string::npos) return std::errc::invalid_argument;
  const result<std::size_t> fd =
      on_pool("file open", [&] { return system_call(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, mode); });
  const result<descriptor_key> key = fd ? own_new_descriptor(static_cast<long>(*fd)) : fd.error();
  if (!key) return key.error();
  file opened;
  opened.owner_ = detail::socket(*key);
  opened.bypasses_cache_ = flags & O_DIRECT;
  return opened;
}

result<std::size_t> file::read_at(mutable_buffer into, std::uint64_t offset) const noexcept {
  // While it gives way, whoever closes the file may destroy it too.
  const descriptor_key key = access::key(owner_);
  if (is_on_worker() && !bypasses_cache_) {
    if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
    if (const std::optional<std::size_t> count = read_if_cached(key, into, offset)) return *count;
  }
  return on_pool("file read", key, [&](int fd) { return transfer<std::byte>(SYS_pread64, fd, into, offset); });
}

result<void> file::write_at(const_buffer from, std::uint64_t offset) noexcept {
  const result<std::size_t> count = on_pool("file write", access::key(owner_), [&](int fd) {
    return transfer<const std::byte>(SYS_pwrite64, fd, from, offset);
  });
  if (count && *count < from.size()) return std::errc::no_space_on_device;
  return count.error();
}

result<void> file::sync() noexcept {
  return on_pool("file sync", access::key(owner_), [](int fd) { return system_call(SYS_fsync, fd); }).error();
}

result<void> file::sync_data() noexcept {
  return on_pool("file sync", access::key(owner_), [](int fd) { return system_call(SYS_fdatasync, fd); }).error();
}

result<std::uint64_t> file::size() const noexcept {
  return on_pool("file size", access::key(owner_), [](int fd) {
    struct stat status{};
    const long failed = system_call(SYS_fstat, fd, &status);
    return failed ? failed : status.st_size;
  });
}

result<void> file::resize(std::uint64_t bytes) noexcept {
  return on_pool("file resize", access::key(owner_), [&](int fd) { return system_call(SYS_ftruncate, fd, bytes); })
      .error();
}

}  // namespace weft
