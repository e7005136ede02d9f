// These locks belong to the process or to the open file, so any thread can wait for them.
#include "io/hook/threads/file_locks.hpp"

#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/other_thread.hpp"

namespace weft::detail {

namespace {

int take_file_lock(call_site site, auto without_waiting, auto libcs_own) {
  if (is_hooked()) {
    const int callers_errno = errno;
    if (const int outcome = without_waiting(); outcome == 0 || (errno != EAGAIN && errno != EACCES)) return outcome;
    errno = callers_errno;
  }
  return wait_on_other_thread(site, libcs_own);
}

int lock_file_section(call_site site, int fd, int command, off_t size) {
  auto call = [=](int how) { return [=] { return real::lockf(fd, how, size); }; };
  return command == F_LOCK ? take_file_lock(site, call(F_TLOCK), call(F_LOCK)) : call(command)();
}

}  // namespace

int lock_file_range(call_site site, int fd, int command, long range) {
  auto call = [=](int how) { return [=] { return real::fcntl(fd, how, range); }; };
  return take_file_lock(site, call(command == F_SETLKW ? F_SETLK : F_OFD_SETLK), call(command));
}

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int flock(int fd, int operation) noexcept {
  auto call = [=](int how) { return [=] { return real::flock(fd, how); }; };
  return operation & (LOCK_NB | LOCK_UN) ? call(operation)()
                                         : take_file_lock(WEFT_SITE, call(operation | LOCK_NB), call(operation));
}

WEFT_HOOK int lockf(int fd, int command, off_t size) { return lock_file_section(WEFT_SITE, fd, command, size); }

WEFT_HOOK int lockf64(int fd, int command, off64_t size) { return lock_file_section(WEFT_SITE, fd, command, size); }
