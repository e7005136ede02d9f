// Linux seldom lets accept fail for one connection, so this program's own syscall() makes it. It also sees how long
// workers ask to sleep.
#include <dlfcn.h>
#include <sys/syscall.h>

#include <cstdarg>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

std::vector<int> coming_failures;  // the last comes first

std::atomic<long> longest_sleep_asked = 0;

TEST(a_long_timer, ends_its_sleep_before_the_slack_that_the_kernel_adds) {
  weft::runtime pool({.workers = 1});
  pool.go([] { this_fiber::sleep_for(1000s); });
  spin_until([] { return longest_sleep_asked > 500; });
  EXPECT_LT(longest_sleep_asked, 995);
}

AT_EACH_WORKER_COUNT(accepting);

TEST_P(accepting, skips_aborted_connections_and_reports_the_listeners_own_failure) {
  on_fiber_and_thread([] {
    auto listener = listen_on_loopback();
    const auto client = weft::tcp_stream::connect(listener.local_address()).value();
    coming_failures = {ECONNABORTED, EINTR,        EPROTO,     ENETDOWN,    ENOPROTOOPT, EHOSTDOWN,
                       ENONET,       EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH, EPERM};
    EXPECT_EQ(listener.accept().value().peer_address(), client.local_address());
    EXPECT_THAT(coming_failures, testing::IsEmpty());
    coming_failures = {EINVAL};
    EXPECT_EQ(listener.accept().error(), std::errc::invalid_argument);
    coming_failures.assign(100'000, EPERM);
    EXPECT_EQ(listener.accept().error(), std::errc::operation_not_permitted) << "as in a sandbox";
  });
}

}  // namespace

// Like libc's, it passes on six arguments however many there are.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::no_sanitize_address]] long syscall(long number, ...) noexcept {
  if (number == SYS_accept4 && !coming_failures.empty()) {
    errno = coming_failures.back();
    coming_failures.pop_back();
    return -1;
  }
  std::array<long, 6> args;
  va_list given;
  va_start(given, number);
  for (long& arg : args) arg = va_arg(given, long);
  va_end(given);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (const auto* span = reinterpret_cast<const timespec*>(args[3]); number == SYS_epoll_pwait2 && span)
    longest_sleep_asked = std::max(longest_sleep_asked.load(), span->tv_sec);
  if (number == SYS_epoll_pwait) longest_sleep_asked = std::max(longest_sleep_asked.load(), args[3] / 1000);
  auto* real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
