// In glibc, C11's objects are pthread's, and its calls go to pthread's without passing the hook.
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/condition_variables.hpp"
#include "io/hook/threads/mutexes.hpp"

namespace weft::detail {

namespace {

static_assert(sizeof(mtx_t) == sizeof(pthread_mutex_t) && sizeof(cnd_t) == sizeof(pthread_cond_t));

pthread_mutex_t* as_pthreads(mtx_t* mutex) noexcept { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* as_pthreads(cnd_t* condition) noexcept { return reinterpret_cast<pthread_cond_t*>(condition); }

int as_c11_status(int error) noexcept {
  switch (error) {
    case 0:
      return thrd_success;
    case EBUSY:
      return thrd_busy;
    case ETIMEDOUT:
      return thrd_timedout;
    default:
      return thrd_error;
  }
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int mtx_lock(mtx_t* mutex) { return as_c11_status(lock_mutex(WEFT_SITE, as_pthreads(mutex))); }

WEFT_HOOK int mtx_timedlock(mtx_t* mutex, const timespec* until) {
  return as_c11_status(lock_mutex(WEFT_SITE, as_pthreads(mutex), {CLOCK_REALTIME, until}));
}

WEFT_HOOK int mtx_trylock(mtx_t* mutex) { return as_c11_status(pthread_mutex_trylock(as_pthreads(mutex))); }

WEFT_HOOK int mtx_unlock(mtx_t* mutex) { return as_c11_status(pthread_mutex_unlock(as_pthreads(mutex))); }

WEFT_HOOK int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return as_c11_status(wait_for_condition(WEFT_SITE, as_pthreads(condition), as_pthreads(mutex), nullptr));
}

WEFT_HOOK int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return as_c11_status(wait_for_condition(WEFT_SITE, as_pthreads(condition), as_pthreads(mutex), until));
}

WEFT_HOOK int cnd_signal(cnd_t* condition) { return as_c11_status(pthread_cond_signal(as_pthreads(condition))); }

WEFT_HOOK int cnd_broadcast(cnd_t* condition) { return as_c11_status(pthread_cond_broadcast(as_pthreads(condition))); }
