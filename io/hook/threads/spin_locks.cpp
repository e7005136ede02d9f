#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/thread_lock.hpp"

namespace weft::detail {

namespace {

int try_spin_lock(void* lock) noexcept { return real::pthread_spin_trylock(static_cast<pthread_spinlock_t*>(lock)); }

int spin_until(void* lock, const timespec& until) {
  for (backoff delay; try_spin_lock(lock) != 0; delay.pause())
    if (libc_deadline{CLOCK_REALTIME, &until}.has_come()) return ETIMEDOUT;
  return 0;
}

constexpr lock_kind spin_lock_kind{role::waiter, try_spin_lock, spin_until};

void* address_of(pthread_spinlock_t* lock) noexcept { return const_cast<int*>(lock); }

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int pthread_spin_trylock(pthread_spinlock_t* lock) noexcept {
  const int outcome =
      real::pthread_spin_trylock(lock) == 0 ? 0 : after_failed_try(WEFT_SITE, address_of(lock), spin_lock_kind);
  if (outcome == 0) held_locks::add(address_of(lock));
  return outcome;
}

WEFT_HOOK int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  void* const address = address_of(lock);
  if (bucket_of_lock(address).may_have_waiters() || try_spin_lock(address) != 0)
    contend_for(WEFT_SITE, address, spin_lock_kind);
  held_locks::add(address);
  return 0;
}

WEFT_HOOK int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  const int outcome = real::pthread_spin_unlock(lock);
  held_locks::remove(address_of(lock));
  wake_contenders(address_of(lock));
  return outcome;
}
