#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/thread_lock.hpp"

namespace weft::detail {

namespace {

pthread_rwlock_t* as_rwlock(void* lock) noexcept { return static_cast<pthread_rwlock_t*>(lock); }

constexpr lock_kind for_reading{
    role::sharer, [](void* lock) noexcept { return real::pthread_rwlock_tryrdlock(as_rwlock(lock)); },
    [](void* lock, const timespec& until) { return real::pthread_rwlock_timedrdlock(as_rwlock(lock), &until); }};

constexpr lock_kind for_writing{
    role::waiter, [](void* lock) noexcept { return real::pthread_rwlock_trywrlock(as_rwlock(lock)); },
    [](void* lock, const timespec& until) { return real::pthread_rwlock_timedwrlock(as_rwlock(lock), &until); }};

int note_if_taken(const pthread_rwlock_t* lock, int outcome) noexcept {
  if (outcome == 0) held_locks::add(lock);
  return outcome;
}

int try_rwlock(call_site site, pthread_rwlock_t* lock, const lock_kind& kind) {
  const int outcome = kind.try_lock(lock);
  return note_if_taken(lock, outcome == EBUSY ? after_failed_try(site, lock, kind) : outcome);
}

int take_rwlock(call_site site, pthread_rwlock_t* lock, const lock_kind& kind, const libc_deadline& limit,
                auto libcs_own) {
  if (can_block_unseen() || !limit.is_valid()) return note_if_taken(lock, libcs_own());
  const int outcome = bucket_of_lock(lock).may_have_waiters() ? EBUSY : kind.try_lock(lock);
  return note_if_taken(lock, outcome == EBUSY ? contend_for(site, lock, kind, limit) : outcome);
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

#define WEFT_RWLOCK_HOOKS(way, kind)                                                                                   \
  WEFT_HOOK int pthread_rwlock_try##way(pthread_rwlock_t* lock) noexcept { return try_rwlock(WEFT_SITE, lock, kind); } \
  WEFT_HOOK int pthread_rwlock_##way(pthread_rwlock_t* lock) noexcept {                                                \
    return take_rwlock(WEFT_SITE, lock, kind, {}, [&] { return real::pthread_rwlock_##way(lock); });                   \
  }                                                                                                                    \
  WEFT_HOOK int pthread_rwlock_timed##way(pthread_rwlock_t* lock, const timespec* until) noexcept {                    \
    return take_rwlock(WEFT_SITE, lock, kind, {CLOCK_REALTIME, until},                                                 \
                       [&] { return real::pthread_rwlock_timed##way(lock, until); });                                  \
  }                                                                                                                    \
  WEFT_HOOK int pthread_rwlock_clock##way(pthread_rwlock_t* lock, clockid_t on, const timespec* until) noexcept {      \
    return take_rwlock(WEFT_SITE, lock, kind, {on, until},                                                             \
                       [&] { return real::pthread_rwlock_clock##way(lock, on, until); });                              \
  }

WEFT_RWLOCK_HOOKS(rdlock, for_reading)
WEFT_RWLOCK_HOOKS(wrlock, for_writing)

WEFT_HOOK int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  const int outcome = real::pthread_rwlock_unlock(lock);
  if (outcome == 0) held_locks::remove(lock);
  wake_contenders(lock);
  return outcome;
}
