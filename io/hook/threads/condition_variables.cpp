// Fibers wait in the table of conditions, and threads in libc. A signal wakes one of each, as a spurious wake-up may.
#include "io/hook/threads/condition_variables.hpp"

#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/attribute_bits.hpp"
#include "io/hook/threads/conditions.hpp"
#include "io/hook/threads/mutexes.hpp"
#include "io/hook/threads/other_thread.hpp"
#include "io/hook/threads/thread_lock.hpp"

namespace weft::detail {

namespace {

attribute_bits<pthread_cond_t> bits_of(int (*set)(pthread_condattr_t*, int), int value) noexcept {
  pthread_condattr_t attributes;
  pthread_cond_t with, without;
  pthread_condattr_init(&attributes);
  pthread_cond_init(&without, &attributes);
  set(&attributes, value);
  pthread_cond_init(&with, &attributes);
  return {with, without};
}

bool is_process_shared(const pthread_cond_t* condition) noexcept {
  static const auto bits = bits_of(pthread_condattr_setpshared, PTHREAD_PROCESS_SHARED);
  return bits.are_set_in(condition);
}

clockid_t clock_of(const pthread_cond_t* condition) noexcept {
  static const auto bits = bits_of(pthread_condattr_setclock, CLOCK_MONOTONIC);
  return bits.are_set_in(condition) ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

/// libc unlocks the mutex and locks it again without passing the hook. Whoever is parked for it is woken beforehand,
/// finds no listed holder, and blocks for the moment that is left.
class lent_mutex {
 public:
  explicit lent_mutex(const pthread_mutex_t* mutex) noexcept : mutex_(mutex), was_held_(held_locks::remove(mutex)) {
    wake_contenders(mutex);
  }
  lent_mutex(const lent_mutex&) = delete;
  lent_mutex& operator=(const lent_mutex&) = delete;
  ~lent_mutex() {
    if (was_held_) held_locks::add(mutex_);
  }

 private:
  const pthread_mutex_t* mutex_;
  bool was_held_;
};

int park_at_condition(call_site site, pthread_cond_t* condition, pthread_mutex_t* mutex, const libc_deadline& limit) {
  const wait_reason reason{.action = site.name, .object = condition, .ends_by = prepare_wait_for_condition()};
  bool was_woken = false;
  {
    const parking_scope parked;
    wait_bucket::entry place(table_of_conditions()[condition], {condition, role::waiter});
    if (const int failure = pthread_mutex_unlock(mutex)) return failure;
    was_woken = place.park(reason, limit.on_wefts_clock());
  }
  if (const int failure = lock_mutex(site, mutex)) return failure;
  return !was_woken && limit.has_come() ? ETIMEDOUT : 0;
}

// Another process signals only libc's waiters. The other thread can't release the caller's mutex, so it waits with one
// of its own, which glibc allows. Once that one is free again, the thread is sure to hear the next signal.
int wait_beside_other_processes(call_site site, pthread_mutex_t* mutex, auto libcs_own, auto block) {
  pthread_mutex_t stand_in = PTHREAD_MUTEX_INITIALIZER;
  atomic<bool> has_locked{false};
  auto call = [&] {
    real::pthread_mutex_lock(&stand_in);
    has_locked.store(true, release);
    const int outcome = libcs_own(&stand_in);
    real::pthread_mutex_unlock(&stand_in);
    return outcome;
  };
  blocking_call<decltype(call)&> work(call);
  call_on_other_thread other(work);
  if (!other.has_started()) return block();
  for (backoff delay; !has_locked.load(acquire);) delay.pause();
  real::pthread_mutex_lock(&stand_in);
  real::pthread_mutex_unlock(&stand_in);

  pthread_mutex_unlock(mutex);
  other.await(site);
  const int failure = lock_mutex(site, mutex);
  return failure != 0 ? failure : work.take();
}

/// `libcs_own(mutex)` makes the call.
int wait_at(call_site site, pthread_cond_t* condition, pthread_mutex_t* mutex, const libc_deadline& limit,
            auto libcs_own) {
  auto block = [&] {
    const lent_mutex lent(mutex);
    return block_thread(site, [&] { return libcs_own(mutex); });
  };
  if (!limit.is_valid()) return libcs_own(mutex);
  if (!is_hooked() || !may_park(site)) return block();
  if (!is_process_shared(condition)) return park_at_condition(site, condition, mutex, limit);
  return is_on_worker(current_fiber()) && held_locks::has(mutex)
             ? wait_beside_other_processes(site, mutex, libcs_own, block)
             : block();
}

template <auto& LibcsOwn, wakes HowMany>
class notifier {
 public:
  [[gnu::always_inline]] static int notify(pthread_cond_t* condition) noexcept {
    if (may_have_waiters_at(condition)) [[unlikely]]
      return notify_fibers_too(condition);
    return only_threads_.load(relaxed)(condition);
  }

 private:
  // libc comes first, because a fiber that is woken may destroy the object.
  [[gnu::noinline]] static int notify_fibers_too(pthread_cond_t* condition) noexcept {
    const int outcome = LibcsOwn(condition);
    wake_at(condition, HowMany);
    return outcome;
  }

  // libc's call is a few instructions, so even a test whether it has been looked up would show.
  static int look_up_and_notify(pthread_cond_t* condition) noexcept {
    only_threads_.store(LibcsOwn, relaxed);
    return LibcsOwn(condition);
  }

  static inline constinit atomic<int (*)(pthread_cond_t*) noexcept> only_threads_{look_up_and_notify};
};

}  // namespace

int wait_for_condition(call_site site, pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  const libc_deadline limit{until && is_hooked() ? clock_of(condition) : CLOCK_REALTIME, until};
  return wait_at(site, condition, mutex, limit, [&](pthread_mutex_t* with) {
    return until ? real::pthread_cond_timedwait(condition, with, until) : real::pthread_cond_wait(condition, with);
  });
}

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_for_condition(WEFT_SITE, condition, mutex, nullptr);
}

WEFT_HOOK int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  return wait_for_condition(WEFT_SITE, condition, mutex, until);
}

WEFT_HOOK int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t source,
                                     const timespec* until) {
  return wait_at(WEFT_SITE, condition, mutex, {source, until},
                 [&](pthread_mutex_t* with) { return real::pthread_cond_clockwait(condition, with, source, until); });
}

WEFT_HOOK WEFT_HOT int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  return notifier<real::pthread_cond_signal, wakes::one>::notify(condition);
}

WEFT_HOOK WEFT_HOT int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  return notifier<real::pthread_cond_broadcast, wakes::all>::notify(condition);
}
