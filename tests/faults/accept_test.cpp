// Linux seldom lets accept fail for one connection, so this program's own syscall() makes it.
#include <dlfcn.h>
#include <sys/syscall.h>

#include <cstdarg>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

std::vector<int> coming_failures;  // the last comes first

AT_EACH_WORKER_COUNT(accepting);

TEST_P(accepting, skips_aborted_connections_and_reports_the_listeners_own_failure) {
  on_fiber_and_thread([] {
    auto listener = listen_on_loopback();
    const auto client = weft::tcp_stream::connect(listener.local_address()).value();
    coming_failures = {ECONNABORTED, EINTR, EPROTO, ECONNABORTED};
    EXPECT_EQ(listener.accept().value().peer_address(), client.local_address());
    EXPECT_THAT(coming_failures, testing::IsEmpty());
    coming_failures = {EINVAL};
    EXPECT_EQ(listener.accept().error(), std::errc::invalid_argument);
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
  auto* real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
