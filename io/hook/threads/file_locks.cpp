// These locks belong to the process or to the open file, so any thread can wait for them.
#include "io/hook/threads/file_locks.hpp"

#include "io/hook/base/held_file.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/other_thread.hpp"

namespace weft::detail {

namespace {

/// `call(fd, command)` is libc's.
int take_file_lock(call_site site, int fd, int without_waiting, int waiting, auto call) {
  if (!is_hooked()) return block_thread(site, [&] { return call(fd, waiting); });
  // A record lock that was taken through a duplicate would go when that is closed.
  held_file file(fd, held_file::until::first_use_blocks);
  const int callers_errno = errno;
  if (const int outcome = call(fd, without_waiting); outcome == 0 || (errno != EAGAIN && errno != EACCES))
    return outcome;
  errno = callers_errno;
  return wait_on_other_thread(site, [&] { return call(file.use(), waiting); });
}

int lock_file_section(call_site site, int fd, int command, off_t size) {
  auto call = [=](int number, int how) { return real::lockf(number, how, size); };
  return command == F_LOCK ? take_file_lock(site, fd, F_TLOCK, F_LOCK, call) : call(fd, command);
}

}  // namespace

int lock_file_range(call_site site, int fd, int command, long range) {
  auto call = [=](int number, int how) { return real::fcntl(number, how, range); };
  return take_file_lock(site, fd, command == F_SETLKW ? F_SETLK : F_OFD_SETLK, command, call);
}

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int flock(int fd, int operation) noexcept {
  if (operation & (LOCK_NB | LOCK_UN)) return real::flock(fd, operation);
  return take_file_lock(WEFT_SITE, fd, operation | LOCK_NB, operation, +real::flock);
}

WEFT_HOOK int lockf(int fd, int command, off_t size) { return lock_file_section(WEFT_SITE, fd, command, size); }

WEFT_HOOK int lockf64(int fd, int command, off64_t size) { return lock_file_section(WEFT_SITE, fd, command, size); }
