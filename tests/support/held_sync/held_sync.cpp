// Each fdatasync writes a byte to the socket that HELD_SYNC_FD names, and returns only once it has read one back.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" long syscall(long number, ...) noexcept {
  static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  long given[6];
  va_list list;
  va_start(list, number);
  for (long& each : given) each = va_arg(list, long);
  va_end(list);
  if (char byte = 's'; number == SYS_fdatasync) {
    const long gate = std::strtol(secure_getenv("HELD_SYNC_FD"), nullptr, 10);
    if (real(SYS_write, gate, &byte, 1L) != 1 || real(SYS_read, gate, &byte, 1L) != 1) _exit(3);
  }
  return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
