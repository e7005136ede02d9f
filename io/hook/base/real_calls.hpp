// The functions that the hooks stand in front of: `real::read` is the `read` that the program would have had.
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <mqueue.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <semaphore.h>
#include <shadow.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <weft/detail/atomic.hpp>

/// Stays visible to shared libraries in a build that hides symbols.
#define WEFT_HOOK extern "C" [[gnu::visibility("default")]]
/// For a hook whose whole cost is a few instructions, which are then fetched at once.
#define WEFT_HOT [[gnu::aligned(64)]]

#if __GLIBC_PREREQ(2, 34)
#define WEFT_NEWER_CALLS(each) each(close_range) each(closefrom) each(mq_close)
#else
#define WEFT_NEWER_CALLS(each)
#endif

// clang-format off
#define WEFT_REAL_CALLS(each)                                                                                          \
  each(read) each(readv) each(preadv2) each(write) each(writev) each(pwritev2) each(sendfile)                          \
  each(recv) each(recvfrom) each(recvmsg) each(recvmmsg) each(send) each(sendto) each(sendmsg) each(sendmmsg)          \
  each(connect) each(accept) each(accept4) each(fcntl) each(ioctl) each(setsockopt)                                    \
  each(close) each(dup2) each(dup3) each(fclose) each(freopen) each(freopen64) each(closedir) WEFT_NEWER_CALLS(each)   \
  each(poll) each(ppoll) each(select) each(pselect) each(epoll_wait) each(epoll_pwait)                                 \
  each(sleep) each(usleep) each(nanosleep) each(clock_nanosleep) each(thrd_sleep)                                      \
  each(getaddrinfo) each(getnameinfo) each(gethostbyname) each(gethostbyname2) each(gethostbyaddr)                     \
  each(gethostbyname_r) each(gethostbyname2_r) each(gethostbyaddr_r)                                                   \
  each(getpwnam) each(getpwuid) each(getgrnam) each(getgrgid) each(getspnam) each(getgrouplist) each(initgroups)       \
  each(getpwnam_r) each(getpwuid_r) each(getgrnam_r) each(getgrgid_r) each(getspnam_r) each(getlogin_r) each(innetgr)  \
  each(getservbyname) each(getservbyport) each(getprotobyname) each(getprotobynumber)                                  \
  each(getservbyname_r) each(getservbyport_r) each(getprotobyname_r) each(getprotobynumber_r)                          \
  each(setpwent) each(getpwent) each(getpwent_r) each(endpwent) each(getlogin)                                         \
  each(setgrent) each(getgrent) each(getgrent_r) each(endgrent)                                                        \
  each(pthread_sigmask) each(sigprocmask)                                                                              \
  each(sigaction) each(signal) each(sysv_signal) each(dlopen) each(dlmopen) each(dlclose)                              \
  each(pthread_mutex_lock) each(pthread_mutex_trylock) each(pthread_mutex_timedlock) each(pthread_mutex_clocklock)     \
  each(pthread_rwlock_rdlock) each(pthread_rwlock_tryrdlock) each(pthread_rwlock_timedrdlock)                          \
  each(pthread_rwlock_wrlock) each(pthread_rwlock_trywrlock) each(pthread_rwlock_timedwrlock)                          \
  each(pthread_rwlock_clockrdlock) each(pthread_rwlock_clockwrlock) each(pthread_spin_trylock)                         \
  each(pthread_mutex_unlock) each(pthread_rwlock_unlock) each(pthread_spin_unlock)                                     \
  each(pthread_cond_wait) each(pthread_cond_timedwait) each(pthread_cond_clockwait)                                    \
  each(pthread_cond_signal) each(pthread_cond_broadcast) each(pthread_barrier_wait)                                    \
  each(sem_wait) each(sem_timedwait) each(sem_clockwait) each(sem_post)                                                \
  each(pthread_join) each(pthread_timedjoin_np) each(pthread_clockjoin_np) each(thrd_join)                             \
  each(wait) each(waitpid) each(wait3) each(wait4) each(waitid) each(system) each(pclose) each(flock) each(lockf)      \
  each(flockfile) each(ftrylockfile) each(funlockfile) each(fopencookie) each(posix_spawn) each(posix_spawnp) each(popen)
// clang-format on

namespace weft::detail {

/// Aborts if there is none.
void* next_definition(const char* name) noexcept;

/// It needs no constructor to have run, because an allocator or another library's constructor may call a hook first.
template <class Function>
class real_call {
 public:
  constexpr real_call(const char* name, Function* sanitizers) noexcept : name_(name), function_(sanitizers) {}

  operator Function*() noexcept {
    Function* known = function_.load(relaxed);
    return known ? known : find();
  }

  /// Null until it has been looked up. A hook that leaves that to its slow path needs no frame on the fast one.
  Function* if_found() const noexcept { return function_.load(relaxed); }

 private:
  [[gnu::cold, gnu::noinline]] Function* find() noexcept {
    auto* found = reinterpret_cast<Function*>(next_definition(name_));
    function_.store(found, relaxed);
    return found;
  }

  const char* name_;
  atomic<Function*> function_;
};

// clang links its sanitizers into the program, where dlsym would pass them by.
#define WEFT_DECLARE_REAL_CALL(name)                                                          \
  extern "C" [[gnu::weak, gnu::visibility("default")]] decltype(::name) __interceptor_##name; \
  [[gnu::visibility("hidden")]] inline constinit real_call name{#name, __interceptor_##name};

namespace real {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
WEFT_REAL_CALLS(WEFT_DECLARE_REAL_CALL)
#pragma GCC diagnostic pop
}  // namespace real

}  // namespace weft::detail
