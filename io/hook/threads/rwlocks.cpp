// glibc lets a writer go first only while it sleeps in glibc's own call. One that parks, or blocks for a slice at a
// time, is listed instead, and the readers of a lock that prefers writers look for it.
#include <chrono>
#include <optional>

#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/thread_lock.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

namespace {

pthread_rwlock_t* as_rwlock(void* lock) noexcept { return static_cast<pthread_rwlock_t*>(lock); }

constexpr lock_kind for_reading{
    role::sharer, [](void* lock) noexcept { return real::pthread_rwlock_tryrdlock(as_rwlock(lock)); },
    [](void* lock, const timespec& until) { return real::pthread_rwlock_timedrdlock(as_rwlock(lock), &until); }};

constexpr lock_kind for_writing{
    role::waiter, [](void* lock) noexcept { return real::pthread_rwlock_trywrlock(as_rwlock(lock)); },
    [](void* lock, const timespec& until) { return real::pthread_rwlock_timedwrlock(as_rwlock(lock), &until); }};

// glibc's static initialisers fix this field. It takes PTHREAD_RWLOCK_PREFER_WRITER_NP to prefer readers.
bool prefers_writers(const pthread_rwlock_t* lock) noexcept {
  return lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

// A writer would wait for ever for one who holds the lock already, and may be frozen if the process is exiting.
bool must_yield_to_writer(const void* lock) noexcept {
  return bucket_of_lock(lock).has({lock, role::preferred_writer}) && !held_locks::has(lock) && !is_exiting_thread();
}

// For a reader that can't park. If the writer needs this very thread, the reader has to go first.
int block_behind_writers(void* lock, const timespec& until) {
  const timespec pause = to_timespec(std::chrono::microseconds(200));
  while (must_yield_to_writer(lock) && !bucket_of_lock(lock).has_on_this_thread({lock, role::preferred_writer})) {
    if (libc_deadline{CLOCK_REALTIME, &until}.has_come()) return ETIMEDOUT;
    system_call(SYS_nanosleep, &pause, nullptr);
  }
  return for_reading.block(lock, until);
}

constexpr lock_kind for_reading_after_writers{
    role::sharer, [](void* lock) noexcept { return must_yield_to_writer(lock) ? EBUSY : for_reading.try_lock(lock); },
    block_behind_writers, true};

const lock_kind& reading(const pthread_rwlock_t* lock) noexcept {
  return prefers_writers(lock) ? for_reading_after_writers : for_reading;
}

int contend_for_rwlock(call_site site, pthread_rwlock_t* lock, const lock_kind& kind, const libc_deadline& limit) {
  std::optional<wait_bucket::entry> listed;
  if (&kind == &for_writing && prefers_writers(lock))
    listed.emplace(bucket_of_lock(lock), wait_bucket::key{lock, role::preferred_writer});
  return contend_for(site, lock, kind, limit);
}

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
  int outcome = EBUSY;
  if (!limit.is_valid() || (can_block_unseen() && !(kind.yields_to_writers && must_yield_to_writer(lock)))) {
    outcome = libcs_own();
  } else {
    if (!bucket_of_lock(lock).may_have_waiters()) outcome = kind.try_lock(lock);
    if (outcome == EBUSY) outcome = contend_for_rwlock(site, lock, kind, limit);
  }
  // A writer that gives up lets in the readers that it has held back.
  if (outcome != 0 && &kind == &for_writing && prefers_writers(lock)) bucket_of_lock(lock).wake_next(lock);
  return note_if_taken(lock, outcome);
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

WEFT_RWLOCK_HOOKS(rdlock, reading(lock))
WEFT_RWLOCK_HOOKS(wrlock, for_writing)

WEFT_HOOK int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  const int outcome = real::pthread_rwlock_unlock(lock);
  if (outcome == 0) held_locks::remove(lock);
  wake_contenders(lock);
  return outcome;
}
