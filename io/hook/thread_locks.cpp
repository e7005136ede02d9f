#include "io/hook/thread_locks.hpp"

#include "io/hook/real_calls.hpp"

namespace weft::detail {

namespace {

// A robust mutex whose owner died is held, too.
int note_if_locked(int failure) noexcept {
  if (failure == 0 || failure == EOWNERDEAD) note_lock();
  return failure;
}

int note_if_unlocked(int failure) noexcept {
  if (failure == 0) note_unlock();
  return failure;
}

/// An initialiser may throw.
struct in_initialiser {
  in_initialiser() noexcept { note_lock(); }
  in_initialiser(const in_initialiser&) = delete;
  in_initialiser& operator=(const in_initialiser&) = delete;
  ~in_initialiser() { note_unlock(); }
};

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

// NOLINTBEGIN(bugprone-macro-parentheses): these are parameter lists and types.
#define WEFT_LOCKS(name, parameters, arguments) \
  WEFT_HOOK int name parameters noexcept(noexcept(name arguments)) { return note_if_locked(real::name arguments); }
#define WEFT_UNLOCKS(name, type) \
  WEFT_HOOK int name(type* lock) noexcept(noexcept(name(lock))) { return note_if_unlocked(real::name(lock)); }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WEFT_LOCKS(pthread_mutex_lock,         (pthread_mutex_t* lock),                                      (lock))
WEFT_LOCKS(pthread_mutex_trylock,      (pthread_mutex_t* lock),                                      (lock))
WEFT_LOCKS(pthread_mutex_timedlock,    (pthread_mutex_t* lock, const timespec* until),               (lock, until))
WEFT_LOCKS(pthread_mutex_clocklock,    (pthread_mutex_t* lock, clockid_t on, const timespec* until), (lock, on, until))
WEFT_UNLOCKS(pthread_mutex_unlock,      pthread_mutex_t)

WEFT_LOCKS(pthread_rwlock_rdlock,      (pthread_rwlock_t* lock),                                      (lock))
WEFT_LOCKS(pthread_rwlock_wrlock,      (pthread_rwlock_t* lock),                                      (lock))
WEFT_LOCKS(pthread_rwlock_tryrdlock,   (pthread_rwlock_t* lock),                                      (lock))
WEFT_LOCKS(pthread_rwlock_trywrlock,   (pthread_rwlock_t* lock),                                      (lock))
WEFT_LOCKS(pthread_rwlock_timedrdlock, (pthread_rwlock_t* lock, const timespec* until),               (lock, until))
WEFT_LOCKS(pthread_rwlock_timedwrlock, (pthread_rwlock_t* lock, const timespec* until),               (lock, until))
WEFT_LOCKS(pthread_rwlock_clockrdlock, (pthread_rwlock_t* lock, clockid_t on, const timespec* until), (lock, on, until))
WEFT_LOCKS(pthread_rwlock_clockwrlock, (pthread_rwlock_t* lock, clockid_t on, const timespec* until), (lock, on, until))
WEFT_UNLOCKS(pthread_rwlock_unlock,     pthread_rwlock_t)

WEFT_LOCKS(pthread_spin_lock,          (pthread_spinlock_t* lock),           (lock))
WEFT_LOCKS(pthread_spin_trylock,       (pthread_spinlock_t* lock),           (lock))
WEFT_UNLOCKS(pthread_spin_unlock,       pthread_spinlock_t)

WEFT_LOCKS(mtx_lock,                   (mtx_t* lock),                        (lock))
WEFT_LOCKS(mtx_trylock,                (mtx_t* lock),                        (lock))
WEFT_LOCKS(mtx_timedlock,              (mtx_t* lock, const timespec* until), (lock, until))
WEFT_UNLOCKS(mtx_unlock,                mtx_t)

WEFT_LOCKS(ftrylockfile,               (FILE* stream),                       (stream))
// clang-format on

WEFT_HOOK void flockfile(FILE* stream) noexcept { real::flockfile(stream), note_lock(); }

WEFT_HOOK void funlockfile(FILE* stream) noexcept { real::funlockfile(stream), note_unlock(); }

WEFT_HOOK int pthread_once(pthread_once_t* flag, void (*initialise)()) {
  const in_initialiser locked;
  return real::pthread_once(flag, initialise);
}

WEFT_HOOK void call_once(::once_flag* flag, void (*initialise)()) {
  const in_initialiser locked;
  real::call_once(flag, initialise);
}
