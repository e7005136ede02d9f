// The locks around what runs once: pthread_once, and the initialiser of a function's static.
//
// They are written out, because libc's and libstdc++'s can wait only without a time limit. Each word is laid out as
// theirs is, in case a library that goes past the hook shares one with the program.
#include <cxxabi.h>
#include <linux/futex.h>

#include <climits>
#include <mutex>

#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/thread_lock.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

namespace {

// In both, one that was held at a fork is free in the child, which lacks the thread that held it.
struct static_guard_layout {
  static constexpr std::uint32_t done = 1, awaited = 1 << 16;
  static constexpr int futex_flags = 0;
  static std::uint32_t held() noexcept { return fork_count() << 24 | 1 << 8; }
};

// No bit says whether anyone waits.
struct once_layout {
  static constexpr std::uint32_t done = 2, awaited = 0;
  static constexpr int futex_flags = FUTEX_PRIVATE_FLAG;
  static std::uint32_t held() noexcept { return fork_count() << 2 | 1; }
};

// The caller may have changed threads since it last found these two.
[[gnu::noinline]] void pass_to_call_once(void* callable, void (*call)()) noexcept {
  std::__once_callable = callable;
  std::__once_call = call;
}

template <class Layout>
class initialiser_lock {
 public:
  /// Returns whether the caller has to run the initialiser, and then to call leave().
  static bool enter(call_site site, void* flag) {
    static constexpr lock_kind kind{role::sharer, try_to_enter, block};
    int outcome = try_to_enter(flag);
    if (outcome == EBUSY) {
      // std::call_once passes its function in these thread-locals, which other fibers use meanwhile.
      const std::pair passed(std::__once_callable, std::__once_call);
      outcome = contend_for(site, flag, kind);
      pass_to_call_once(passed.first, passed.second);
    }
    if (outcome == 0) held_locks::add(flag);
    return outcome == 0;
  }

  // Release: pairs with the acquire of whoever finds it done, here or in the compiler's inline check.
  static void leave(void* flag, bool is_done) noexcept {
    held_locks::remove(flag);
    const std::uint32_t before = word_of(flag).exchange(is_done ? Layout::done : 0, release);
    if ((before & Layout::awaited) == Layout::awaited)
      system_call(SYS_futex, flag, FUTEX_WAKE | Layout::futex_flags, INT_MAX);
    wake_contenders(flag);
  }

 private:
  static atomic<std::uint32_t>& word_of(void* flag) noexcept { return *static_cast<atomic<std::uint32_t>*>(flag); }

  static int try_to_enter(void* flag) noexcept {
    for (std::uint32_t seen = word_of(flag).load(acquire);;) {
      if (seen & Layout::done) return EALREADY;
      if ((seen & ~Layout::awaited) == Layout::held()) return EBUSY;
      if (word_of(flag).compare_exchange_weak(seen, Layout::held(), acquire)) return 0;
    }
  }

  static int block(void* flag, const timespec& until) {
    const std::uint32_t marked = Layout::held() | Layout::awaited;
    if (std::uint32_t seen = Layout::held();
        word_of(flag).compare_exchange_strong(seen, marked, relaxed) || seen == marked)
      system_call(SYS_futex, flag, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME | Layout::futex_flags, marked, &until,
                  nullptr, FUTEX_BITSET_MATCH_ANY);
    const int outcome = try_to_enter(flag);
    return outcome == EBUSY ? ETIMEDOUT : outcome;
  }
};

using static_guard = initialiser_lock<static_guard_layout>;

void run_once(call_site site, void* flag, void (*initialise)()) {
  using lock = initialiser_lock<once_layout>;
  if (!lock::enter(site, flag)) return;
  // The initialiser may throw, or its thread be cancelled.
  struct leave_on_exit {
    ~leave_on_exit() { lock::leave(flag, is_done); }
    void* flag;
    bool is_done = false;
  } attempt{flag};
  initialise();
  attempt.is_done = true;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int pthread_once(pthread_once_t* flag, void (*initialise)()) {
  run_once(WEFT_SITE, flag, initialise);
  return 0;
}

WEFT_HOOK void call_once(::once_flag* flag, void (*initialise)()) { run_once(WEFT_SITE, flag, initialise); }

// With -static-libstdc++ these take the place of the only other copy. They are weak, because clang's TSan brings its
// own.
namespace __cxxabiv1 {

WEFT_HOOK [[gnu::weak]] int __cxa_guard_acquire(__guard* guard) {
  return static_guard::enter({"the initialiser of a static", __builtin_return_address(0)}, guard) ? 1 : 0;
}

WEFT_HOOK [[gnu::weak]] void __cxa_guard_release(__guard* guard) noexcept { static_guard::leave(guard, true); }

WEFT_HOOK [[gnu::weak]] void __cxa_guard_abort(__guard* guard) noexcept { static_guard::leave(guard, false); }

}  // namespace __cxxabiv1
