// The linker sends the program's calls to these __wrap_ functions, and libstdc++'s too. Threads, futexes, sleeps and
// clocks are simulated. Descriptors are real, but no call on one ever waits.
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string_view>
#include <weft/detail/atomic.hpp>

#include "tests/cores/simulator/costs.hpp"
#include "tests/cores/simulator/machine.hpp"

extern "C" {
long __real_syscall(long number, ...);
decltype(clock_gettime) __real_clock_gettime;
decltype(pthread_mutex_lock) __real_pthread_mutex_lock, __real_pthread_mutex_trylock, __real_pthread_mutex_unlock;
}

namespace cores {
namespace {

// Above any real thread's id, and any real clock's.
constexpr int first_id = 1 << 23;

std::multimap<const void*, core*> futex_waiters;

long failure(int error) noexcept { return errno = error, -1; }

template <class T>
T* as(long argument) noexcept {
  return reinterpret_cast<T*>(argument);  // NOLINT(performance-no-int-to-ptr)
}

nanoseconds limit_of(const timespec* time, nanoseconds from) noexcept {
  if (!time || time->tv_sec > 1'000'000) return never;
  return from + std::chrono::seconds(time->tv_sec) + nanoseconds(time->tv_nsec);
}

core& core_of(pthread_t thread) noexcept { return *std::ranges::find(all_cores, thread, &core::donor); }

void enter_kernel(activity on = activity::calls) noexcept {
  advance(on, on == activity::sockets ? cost::socket_call : cost::system_call);
  wait_for_lower_clocks();
}

long futex_wait(const int* word, int seen, nanoseconds limit) noexcept {
  if (*word != seen) return failure(EAGAIN);
  const auto entry = futex_waiters.emplace(word, running);
  const bool was_woken = sleep_until(limit);
  futex_waiters.erase(entry);
  return was_woken ? 0 : failure(ETIMEDOUT);
}

long futex_wake(const int* word, int most) noexcept {
  int woken = 0;
  for (auto [each, end] = futex_waiters.equal_range(word); each != end && woken < most; ++each)
    if (!each->second->was_woken) wake(*each->second), ++woken;
  return woken;
}

long futex(const int* word, int operation, int value, const timespec* time) noexcept {
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return futex_wait(word, value, limit_of(time, running->now));
    case FUTEX_WAIT_BITSET:
      return futex_wait(word, value, limit_of(time, {}));
    case FUTEX_WAKE:
      return futex_wake(word, value);
    default:
      fail("this futex operation isn't simulated");
  }
}

/// One real epoll watches the epolls in which cores sleep, and tells which of them a call has made ready.
class epoll_sleepers {
 public:
  long wait(int epoll, epoll_event* events, int room, nanoseconds limit) noexcept {
    for (;;) {
      const long found = epoll_wait(epoll, events, room, 0);
      if (found != 0 || running->now >= limit) return found;
      if (all_ < 0) all_ = epoll_create1(0);
      epoll_event ready{.events = EPOLLIN, .data = {.ptr = running}};
      if (epoll_ctl(all_, EPOLL_CTL_ADD, epoll, &ready) != 0) fail("can't watch an epoll");
      ++count_;
      sleep_until(limit);
      --count_;
      epoll_ctl(all_, EPOLL_CTL_DEL, epoll, nullptr);
    }
  }

  void wake_the_ready() noexcept {
    const int found = count_ == 0 ? 0 : epoll_wait(all_, ready_.data(), ready_.size(), 0);
    for (int each = 0; each < found; ++each) wake(*static_cast<core*>(ready_[each].data.ptr));
  }

 private:
  int all_ = -1, count_ = 0;
  std::array<epoll_event, 1024> ready_{};
};

epoll_sleepers sleepers;

// A thread's line in /proc says whether it sleeps.
long open_stat_of(const core& which) noexcept {
  const std::string_view text = which.is_asleep && !which.was_woken ? "1 (core) S 1" : "1 (core) R 1";
  const int file = memfd_create("stat", MFD_CLOEXEC);
  return pwrite(file, text.data(), text.size(), 0) < 0 ? -1 : file;
}

bool is_socket_call(long number) noexcept {
  constexpr std::array<long, 10> calls{SYS_recvfrom, SYS_sendto,   SYS_recvmsg, SYS_sendmsg,    SYS_accept4,
                                       SYS_connect,  SYS_shutdown, SYS_socket,  SYS_socketpair, SYS_epoll_ctl};
  return std::ranges::count(calls, number) != 0;
}

// The usual lock on a futex, in the first word of the mutex.
enum : int { unlocked, locked, contended };

int exchange_in(pthread_mutex_t* mutex, int state) noexcept {
  touch(mutex, access::locked);
  return std::exchange(mutex->__data.__lock, state);
}

}  // namespace

extern "C" {

// Like libc's, it passes on six arguments however many there are.
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (!running) return __real_syscall(number, a, b, c, d, e, f);
  enter_kernel(is_socket_call(number)      ? activity::sockets
               : number == SYS_sched_yield ? activity::spinning
                                           : activity::calls);
  constexpr std::string_view tasks = "/proc/self/task/";
  switch (number) {
    case SYS_gettid:
      return first_id + static_cast<long>(running->index);
    case SYS_sched_yield:
    case SYS_sched_setattr:
      return 0;
    case SYS_nanosleep:
      return sleep_until(limit_of(as<timespec>(a), running->now)), 0;
    case SYS_futex:
      return futex(as<int>(a), b, c, as<timespec>(d));
    case SYS_epoll_pwait:
      return sleepers.wait(a, as<epoll_event>(b), c,
                           int(d) < 0 ? never : running->now + std::chrono::milliseconds(int(d)));
    case SYS_epoll_pwait2:
      return sleepers.wait(a, as<epoll_event>(b), c, limit_of(as<timespec>(d), running->now));
    case SYS_ppoll:
      if (limit_of(as<timespec>(c), {}) != nanoseconds(0))
        fail("a plain thread's wait for a descriptor isn't simulated");
      break;
    case SYS_openat:
      if (const std::string_view path = as<char>(b); path.starts_with(tasks) && path.ends_with("/stat"))
        return open_stat_of(all_cores.at(std::strtol(&path[tasks.size()], nullptr, 10) - first_id));
      break;
    default:
      break;
  }
  const long outcome = __real_syscall(number, a, b, c, d, e, f);
  if (outcome >= 0) sleepers.wake_the_ready();
  return outcome;
}

int __wrap_nanosleep(const timespec* span, timespec* left) {
  return __wrap_syscall(SYS_nanosleep, reinterpret_cast<long>(span), reinterpret_cast<long>(left), 0, 0, 0, 0);
}

int __wrap_sched_yield() { return __wrap_syscall(SYS_sched_yield, 0, 0, 0, 0, 0, 0); }

int __wrap_clock_gettime(clockid_t source, timespec* time) {
  if (!running) return __real_clock_gettime(source, time);
  if (source == CLOCK_THREAD_CPUTIME_ID) source = first_id + running->index;
  source >= first_id ? enter_kernel() : spend(activity::clocks, cost::clock_reading);
  nanoseconds reading = running->now;
  if (source >= first_id) {
    const time_sheet sheet = time_sheet_of(all_cores[source - first_id]);
    reading = std::reduce(sheet.begin(), sheet.end()) - sheet[std::size_t(activity::asleep)];
  }
  *time = {reading.count() / 1'000'000'000, reading.count() % 1'000'000'000};
  return 0;
}

int __wrap_pthread_getcpuclockid(pthread_t thread, clockid_t* source) {
  *source = first_id + core_of(thread).index;
  return 0;
}

int __wrap_pthread_create(pthread_t* made, const pthread_attr_t* /*how*/, void* (*body)(void*), void* argument) {
  if (!running) fail("a thread was started outside cores::run");
  enter_kernel();
  *made = start_core([=] { body(argument); }).donor;
  return 0;
}

int __wrap_pthread_join(pthread_t thread, void** /*result*/) {
  enter_kernel();
  core& joined = core_of(thread);
  joined.joiner = running;
  if (!joined.has_ended) sleep_until(never);
  return 0;
}

int __wrap_pthread_setname_np(pthread_t thread, const char* name) {
  core_of(thread).name = name;
  return 0;
}

// The one real thread must still hear Ctrl-C.
int __wrap_pthread_sigmask(int /*how*/, const sigset_t* /*mask*/, sigset_t* before) {
  return before ? sigemptyset(before) : 0;
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  if (!running) return __real_pthread_mutex_trylock(mutex);
  touch(mutex, access::locked);
  if (mutex->__data.__lock != unlocked) return EBUSY;
  mutex->__data.__lock = locked;
  return 0;
}

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  if (!running) return __real_pthread_mutex_lock(mutex);
  if (__wrap_pthread_mutex_trylock(mutex) == 0) return 0;
  const int users_error = errno;
  while (exchange_in(mutex, contended) != unlocked) enter_kernel(), futex_wait(&mutex->__data.__lock, contended, never);
  errno = users_error;
  return 0;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t* mutex) {
  if (!running) return __real_pthread_mutex_unlock(mutex);
  if (exchange_in(mutex, unlocked) == contended) enter_kernel(), futex_wake(&mutex->__data.__lock, 1);
  return 0;
}

}  // extern "C"
}  // namespace cores
