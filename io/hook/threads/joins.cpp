// Waits for threads: for one to end, or for all to arrive.
#include "io/hook/base/real_calls.hpp"
#include "io/hook/threads/other_thread.hpp"

namespace weft::detail {

namespace {

// Only the caller's own thread can tell that it would wait for itself.
int join_thread(call_site site, pthread_t thread, auto libcs_own) {
  return pthread_equal(thread, thrd_current()) ? libcs_own() : wait_on_other_thread(site, libcs_own);
}

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK int pthread_join(pthread_t thread, void** result) {
  return join_thread(WEFT_SITE, thread, [&] { return real::pthread_join(thread, result); });
}

WEFT_HOOK int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* until) {
  return join_thread(WEFT_SITE, thread, [&] { return real::pthread_timedjoin_np(thread, result, until); });
}

WEFT_HOOK int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t source, const timespec* until) {
  return join_thread(WEFT_SITE, thread, [&] { return real::pthread_clockjoin_np(thread, result, source, until); });
}

WEFT_HOOK int thrd_join(thrd_t thread, int* result) {
  return join_thread(WEFT_SITE, thread, [&] { return real::thrd_join(thread, result); });
}

WEFT_HOOK int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  return wait_on_other_thread(WEFT_SITE, [&] { return real::pthread_barrier_wait(barrier); });
}
