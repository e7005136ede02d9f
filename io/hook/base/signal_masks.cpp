// A signal mask is the thread's. So the runtime is told when a fiber changes it, and then changes it at each switch of
// that fiber.
#include "io/hook/base/parking.hpp"
#include "io/hook/base/real_calls.hpp"

namespace weft::detail {

namespace {

int change_signal_mask(int (*change)(int, const sigset_t*, sigset_t*), int how, const sigset_t* signals,
                       sigset_t* displaced) noexcept {
  if (!signals || !is_hooked() || !is_on_worker()) return change(how, signals, displaced);
  const std::uint64_t given = bits_of(*signals);
  sigset_t own;
  if (!displaced) displaced = &own;
  if (const int failure = change(how, signals, displaced)) return failure;
  const std::uint64_t before = bits_of(*displaced);
  note_signal_mask(current_fiber(), before,
                   how == SIG_SETMASK ? given
                   : how == SIG_BLOCK ? before | given
                                      : before & ~given);
  return 0;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int pthread_sigmask(int how, const sigset_t* signals, sigset_t* displaced) noexcept {
  return change_signal_mask(real::pthread_sigmask, how, signals, displaced);
}

WEFT_HOOK int sigprocmask(int how, const sigset_t* signals, sigset_t* displaced) noexcept {
  return change_signal_mask(real::sigprocmask, how, signals, displaced);
}
