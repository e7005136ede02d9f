#include "io/hook/threads/mutexes.hpp"

#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/thread_lock.hpp"

namespace weft::detail {

namespace {

// The static initialisers put it there, so it can never move.
int kind_of(const pthread_mutex_t* mutex) noexcept { return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED); }

bool is_robust(const pthread_mutex_t* mutex) noexcept { return kind_of(mutex) & 16; }

// For these types libc takes the thread for the owner, and so would take the caller for that fiber.
bool is_another_fibers(const pthread_mutex_t* mutex) noexcept {
  const int type = kind_of(mutex) & 3;
  return (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK) &&
         bucket_of_lock(mutex).has_holder_on_this_thread(mutex);
}

int try_mutex(void* erased) noexcept {
  auto* mutex = static_cast<pthread_mutex_t*>(erased);
  if (is_another_fibers(mutex)) return EBUSY;
  if (!is_robust(mutex)) return real::pthread_mutex_trylock(mutex);
  // glibc's trylock leaves one that is not recoverable locked for good.
  constexpr timespec long_ago{};
  const int outcome = real::pthread_mutex_timedlock(mutex, &long_ago);
  return outcome == ETIMEDOUT ? EBUSY : outcome;
}

constexpr lock_kind mutex_kind{role::waiter, try_mutex, [](void* mutex, const timespec& until) {
                                 return real::pthread_mutex_timedlock(static_cast<pthread_mutex_t*>(mutex), &until);
                               }};

// A robust mutex whose owner died is held, too.
int note_if_locked(const pthread_mutex_t* mutex, int outcome) noexcept {
  if (outcome == 0 || outcome == EOWNERDEAD) held_locks::add(mutex);
  return outcome;
}

}  // namespace

[[gnu::noinline]] int lock_mutex(call_site site, pthread_mutex_t* mutex, const libc_deadline& limit) {
  if (!limit.when && can_block_unseen()) return note_if_locked(mutex, real::pthread_mutex_lock(mutex));
  int outcome = limit.is_valid() && bucket_of_lock(mutex).may_have_waiters() ? EBUSY : try_mutex(mutex);
  if (outcome == EBUSY) outcome = limit.is_valid() ? contend_for(site, mutex, mutex_kind, limit) : EINVAL;
  return note_if_locked(mutex, outcome);
}

namespace {

// Whoever locked such a mutex goes on listing it, so from then on contenders may park behind any holder.
constinit atomic<bool> has_seen_unlock_by_another{false};

[[gnu::noinline]] int unlock_slowly(pthread_mutex_t* mutex) noexcept {
  if (!held_locks::has(mutex)) {
    if (is_another_fibers(mutex)) return EPERM;
    has_seen_unlock_by_another.store(true, relaxed);
  }
  const int outcome = real::pthread_mutex_unlock(mutex);
  if (outcome == 0) held_locks::remove(mutex);
  wake_contenders(mutex);
  return outcome;
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

// Here and in the unlock, the work comes before libc's call. After its atomic instruction, nothing would overlap with
// it.
WEFT_HOOK WEFT_HOT int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static constexpr libc_deadline no_limit;
  const auto try_lock = real::pthread_mutex_trylock.if_found();
  if (!try_lock || bucket_of_lock(mutex).may_have_any() || is_robust(mutex)) [[unlikely]]
    return lock_mutex(WEFT_SITE, mutex, no_limit);
  held_locks::add(mutex);
  if (try_lock(mutex) == 0) [[likely]]
    return 0;
  held_locks::remove_latest();
  return lock_mutex(WEFT_SITE, mutex, no_limit);
}

WEFT_HOOK int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  const int outcome = is_another_fibers(mutex) ? EBUSY : real::pthread_mutex_trylock(mutex);
  return note_if_locked(mutex, outcome == EBUSY ? after_failed_try(WEFT_SITE, mutex, mutex_kind) : outcome);
}

WEFT_HOOK int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* until) noexcept {
  if (can_block_unseen()) return note_if_locked(mutex, real::pthread_mutex_timedlock(mutex, until));
  return lock_mutex(WEFT_SITE, mutex, {CLOCK_REALTIME, until});
}

WEFT_HOOK int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t source, const timespec* until) noexcept {
  if (can_block_unseen() || !libc_deadline{source}.is_valid())
    return note_if_locked(mutex, real::pthread_mutex_clocklock(mutex, source, until));
  return lock_mutex(WEFT_SITE, mutex, {source, until});
}

WEFT_HOOK WEFT_HOT int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  const auto unlock = real::pthread_mutex_unlock.if_found();
  // It may look before it unlocks: nobody parks behind a holder that runs, unless another waiter is there already.
  if (!unlock || has_seen_unlock_by_another.load(relaxed) || bucket_of_lock(mutex).may_have_waiters()) [[unlikely]]
    return unlock_slowly(mutex);
  if (held_locks::remove_if_latest(mutex)) [[likely]]
    return unlock(mutex);
  return unlock_slowly(mutex);
}
