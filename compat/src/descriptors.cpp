// Programs end another task's wait by closing its descriptor, of which epoll says nothing. So the linker sends the
// program's calls of close here first.
#include "descriptors.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <weft/deadline.hpp>
#include <weft/errno.hpp>
#include <weft/readiness.hpp>

#include "turns.hpp"

namespace weft::libtask {

namespace {

const pid_t own_process = getpid();

// Never destroyed, because the program's exit handlers may close descriptors.
std::multimap<int, deadline*>& waits() {
  static auto* const all = new std::multimap<int, deadline*>;
  return *all;
}

int read_when_ready(int fd, void* into, int size) {
  for (;;) {
    const ssize_t count = read(fd, into, static_cast<std::size_t>(size));
    if (count >= 0 || (errno != EINTR && (errno != EAGAIN || !await_descriptor(fd, false))))
      return static_cast<int>(count);
  }
}

bool is_size(int size) noexcept { return size >= 0 || (errno = EINVAL, false); }

}  // namespace

bool await_descriptor(int fd, bool to_write) {
  deadline until_closed(clock::time_point::max());
  // It stays listed until it has the turn again, by when the number could be another descriptor's.
  const auto listed = waits().emplace(fd, &until_closed);
  result<void> ready;
  {
    const outside waiting(to_write ? "waiting to write" : "waiting to read");
    ready = to_write ? wait_writable(fd) : wait_readable(fd);
  }
  waits().erase(listed);
  if (until_closed.expired()) ready = std::errc::bad_file_descriptor;
  if (!ready) errno = ready.error().value();
  return ready.has_value();
}

}  // namespace weft::libtask

using namespace weft::libtask;

extern "C" int __real_close(int fd);

extern "C" int __wrap_close(int fd) {
  // A child of vfork shares this memory, but not the descriptors.
  if (is_task() && waits().contains(fd) && getpid() == own_process)
    for (auto [each, end] = waits().equal_range(fd); each != end; ++each)
      each->second->reset(weft::clock::time_point());
  return __real_close(fd);
}

int fdnoblock(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

void fdwait(int fd, int way) {
  if (way != 'r' && way != 'w') fail("fdwait waits for 'r' or 'w', not for %d", way);
  await_descriptor(fd, way == 'w');
}

int fdread(int fd, void* into, int size) { return is_size(size) ? read_when_ready(fd, into, size) : -1; }

int fdread1(int fd, void* into, int size) { return await_descriptor(fd, false) ? fdread(fd, into, size) : -1; }

int fdreadn(int fd, void* into, int size) {
  if (!is_size(size)) return -1;
  int done = 0;
  for (int count = 1; done < size && count > 0; done += count)
    if ((count = read_when_ready(fd, static_cast<char*>(into) + done, size - done)) < 0) return -1;
  return done;
}

int fdwrite(int fd, const void* from, int size) {
  if (!is_size(size)) return -1;
  for (int done = 0; done < size;) {
    const ssize_t count = write(fd, static_cast<const char*>(from) + done, static_cast<std::size_t>(size - done));
    if (count == 0) return done;
    if (count > 0) done += static_cast<int>(count);
    if (count < 0 && errno != EINTR && (errno != EAGAIN || !await_descriptor(fd, true))) return -1;
  }
  return size;
}
