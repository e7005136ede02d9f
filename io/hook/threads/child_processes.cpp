// Waits for child processes. A pidfd would tell of one child's end, but not of a stop, nor of any child of a group.
#include "io/hook/base/held_file.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/other_thread.hpp"

namespace weft::detail {

namespace {

// __WNOTHREAD asks for the children of this very thread.
auto wait_as_told(call_site site, int options, auto libcs_own) {
  if (options & WNOHANG) return libcs_own();
  return options & __WNOTHREAD ? block_thread(site, libcs_own) : wait_on_other_thread(site, libcs_own);
}

pid_t wait_for_child(call_site site, pid_t which, int* status, int options, rusage* usage, auto libcs_own) {
  const pid_t found = is_hooked() ? real::wait4(which, status, options | WNOHANG, usage) : 0;
  return found != 0 ? found : wait_as_told(site, options, libcs_own);
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK pid_t wait(int* status) {
  return wait_for_child(WEFT_SITE, -1, status, 0, nullptr, [&] { return real::wait(status); });
}

WEFT_HOOK pid_t waitpid(pid_t which, int* status, int options) {
  return wait_for_child(WEFT_SITE, which, status, options, nullptr,
                        [&] { return real::waitpid(which, status, options); });
}

// glibc declares these two noexcept, although they are cancellation points. A cancelled thread can unwind only through
// definitions and calls that don't say so.
WEFT_HOOK pid_t weft_wait3(int* status, int options, rusage* usage) asm("wait3");
WEFT_HOOK pid_t weft_wait4(pid_t which, int* status, int options, rusage* usage) asm("wait4");

pid_t weft_wait3(int* status, int options, rusage* usage) {
  decltype(weft_wait3)* const libcs_own = +real::wait3;
  return wait_for_child({"wait3", __builtin_return_address(0)}, -1, status, options, usage,
                        [&] { return libcs_own(status, options, usage); });
}

pid_t weft_wait4(pid_t which, int* status, int options, rusage* usage) {
  decltype(weft_wait4)* const libcs_own = +real::wait4;
  return wait_for_child({"wait4", __builtin_return_address(0)}, which, status, options, usage,
                        [&] { return libcs_own(which, status, options, usage); });
}

WEFT_HOOK int waitid(idtype_t kind, id_t which, siginfo_t* details, int options) {
  return wait_as_told(WEFT_SITE, options, [&] { return real::waitid(kind, which, details, options); });
}

WEFT_HOOK int system(const char* command) {
  return wait_on_other_thread(WEFT_SITE, [&] { return real::system(command); });
}

WEFT_HOOK int pclose(FILE* stream) {
  return wait_on_other_thread(WEFT_SITE, [&] {
    const number_release released(number_of_stream(stream));
    return real::pclose(stream);
  });
}
