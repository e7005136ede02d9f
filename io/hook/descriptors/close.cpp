// The calls that release a descriptor's number. Those that are under way on it keep their file: see held_file.hpp.
#include <algorithm>
#include <climits>

#include "io/hook/base/held_file.hpp"
#include "io/hook/base/real_calls.hpp"

using namespace weft::detail;

WEFT_HOOK int close(int fd) {
  const number_release released(fd);
  return real::close(fd);
}

WEFT_HOOK int dup2(int from, int to) noexcept {
  const number_release released(from == to ? -1 : to);
  return real::dup2(from, to);
}

WEFT_HOOK int dup3(int from, int to, int flags) noexcept {
  const number_release released(from == to ? -1 : to);
  return real::dup3(from, to, flags);
}

WEFT_HOOK int fclose(FILE* stream) {
  const number_release released(number_of_stream(stream));
  return real::fclose(stream);
}

#define WEFT_FREOPEN_HOOK(name)                                            \
  WEFT_HOOK FILE* name(const char* path, const char* mode, FILE* stream) { \
    const number_release released(number_of_stream(stream));               \
    return real::name(path, mode, stream);                                 \
  }

WEFT_FREOPEN_HOOK(freopen)
WEFT_FREOPEN_HOOK(freopen64)

// glibc takes a null folder, although it declares otherwise.
WEFT_HOOK int weft_closedir(DIR* folder) asm("closedir");

int weft_closedir(DIR* folder) {
  if (!folder) return errno = EINVAL, -1;
  const number_release released(dirfd(folder));
  return real::closedir(folder);
}

#if __GLIBC_PREREQ(2, 34)

// With a flag, it releases no number that another thread could use.
WEFT_HOOK int close_range(unsigned first, unsigned last, int flags) noexcept {
  auto as_number = [](unsigned bound) { return static_cast<int>(std::min<unsigned>(bound, INT_MAX)); };
  const number_release released(flags == 0 ? as_number(first) : -1, as_number(last));
  return real::close_range(first, last, flags);
}

WEFT_HOOK void closefrom(int first) noexcept {
  const number_release released(std::max(first, 0), INT_MAX);
  real::closefrom(first);
}

WEFT_HOOK int mq_close(mqd_t queue) noexcept {
  const number_release released(queue);
  return real::mq_close(queue);
}

#endif
