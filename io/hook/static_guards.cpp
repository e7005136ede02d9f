// The lock around the initialiser of a function's static, which counts as a thread lock.
//
// It is written out, because with -static-libstdc++ these take the place of the only other copy. They are weak,
// because clang's TSan brings its own. The word is laid out as libstdc++ has it, in case a library that carries its own
// copy shares a static with the program.
#include <cxxabi.h>
#include <linux/futex.h>

#include <climits>

#include "io/hook/real_calls.hpp"
#include "io/hook/thread_locks.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

namespace {

constexpr std::uint32_t guard_done = 1, guard_held = 1 << 8, guard_awaited = 1 << 16;

atomic<std::uint32_t>& word_of(__cxxabiv1::__guard* guard) noexcept {
  return *reinterpret_cast<atomic<std::uint32_t>*>(guard);
}

// Release: pairs with the acquire of whoever finds the static done, here or in the compiler's inline check.
void leave_guard(__cxxabiv1::__guard* guard, std::uint32_t state) noexcept {
  note_unlock();
  if (word_of(guard).exchange(state, release) & guard_awaited) system_call(SYS_futex, guard, FUTEX_WAKE, INT_MAX);
}

}  // namespace

}  // namespace weft::detail

namespace __cxxabiv1 {

using namespace weft::detail;

WEFT_HOOK [[gnu::weak]] int __cxa_guard_acquire(__guard* guard) {
  atomic<std::uint32_t>& word = word_of(guard);
  for (std::uint32_t seen = 0;; seen = 0) {
    if (word.compare_exchange_strong(seen, guard_held, acquire)) return note_lock(), 1;
    if (seen & guard_done) return 0;
    if (word.compare_exchange_strong(seen, seen | guard_awaited, relaxed))
      system_call(SYS_futex, guard, FUTEX_WAIT, seen | guard_awaited, nullptr);
  }
}

WEFT_HOOK [[gnu::weak]] void __cxa_guard_release(__guard* guard) noexcept { leave_guard(guard, guard_done); }

WEFT_HOOK [[gnu::weak]] void __cxa_guard_abort(__guard* guard) noexcept { leave_guard(guard, 0); }

}  // namespace __cxxabiv1
