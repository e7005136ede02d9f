#include "io/hook/hooked_call.hpp"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <boost/container/small_vector.hpp>
#include <stop_token>
#include <weft/this_fiber.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/poll/descriptor_watch.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {

namespace {

using poll_set = boost::container::small_vector<pollfd, 4>;

long poll_in_kernel(poll_set& set, clock::time_point until) noexcept {
  timespec span = to_timespec(time_until(until));
  return system_call(SYS_ppoll, set.data(), set.size(), until == never ? nullptr : &span, nullptr, 0UL);
}

}  // namespace

bool may_park() noexcept {
  if (!is_hooked()) return false;
  const fiber& self = current_fiber();
  if (self.thread_locks) count_blocked_call(self);
  return self.thread_locks == 0;
}

clock::time_point time_after(const timespec& span) noexcept {
  const clock::time_point seconds_later = to_time_point(std::chrono::seconds(span.tv_sec));
  return saturating_add(seconds_later, std::chrono::nanoseconds(span.tv_nsec));
}

std::optional<clock::time_point> socket_time_limit(int fd, int option) noexcept {
  timeval limit{};
  socklen_t size = sizeof limit;
  if (system_call(SYS_getsockopt, fd, SOL_SOCKET, option, &limit, &size) != 0) return std::nullopt;
  return limit.tv_sec == 0 && limit.tv_usec == 0 ? never : time_after({limit.tv_sec, limit.tv_usec * 1000});
}

void hooked_call::listen_through(const sigset_t& mask) noexcept {
  sigset_t let_in;
  pthread_sigmask(SIG_BLOCK, nullptr, &let_in);
  for (int signal = 1; signal < NSIG; ++signal)
    if (sigismember(&mask, signal) == 1) sigdelset(&let_in, signal);
  if (!sigisemptyset(&let_in)) signals_.emplace(signalfd(-1, &let_in, SFD_CLOEXEC));
}

// NOLINTNEXTLINE(bugprone-exception-escape): a list of descriptors can't outgrow its type.
long hooked_call::await(std::span<const pollfd> set, clock::time_point until) noexcept try {
  if (has_passed(until)) return -EAGAIN;
  if (const std::errc reason = pending_interrupt(self_); reason != std::errc{}) return -static_cast<long>(reason);

  poll_set wanted(set.begin(), set.end());
  if (signals_) wanted.push_back({signals_->get(), POLLIN, 0});
  // A descriptor can be ready although the call has to wait: a peek for more than is there, a Unix socket whose peer's
  // queue is full, a hang-up that select wasn't asked about. The kernel has no event for what such a call waits for.
  constexpr unsigned excusable = 2;
  if (++futile_waits_ > excusable && poll_in_kernel(wanted, {}) > 0) {
    for (pollfd& each : wanted)
      if (each.revents) each.fd = -1;
    until = std::min(until, clock::now() + delay_.next());
  }
  const std::span<const pollfd> all(wanted.data(), wanted.size());
  return self_.thread_locks ? block_thread(all, until) : park(all, until);
} catch (const std::bad_alloc&) {
  return -ENOMEM;
}

long hooked_call::park(std::span<const pollfd> set, clock::time_point until) {
  boost::container::small_vector<watched_descriptor, 4> watched;
  for (const pollfd& each : set)
    if (each.fd >= 0) watched.emplace_back(each.fd, each.events);
  const hooked_wait waiting(self_);
  const int error = await_any({watched.data(), watched.size()}, {name_, until}).error().value();
  if (error == 0 || error == EBADF) return 0;
  if (error == ETIMEDOUT || error == ECANCELED) return -error;
  // Epoll refused a descriptor, as it does past fs.epoll.max_user_watches, so the call looks again after a while. If it
  // blocked the thread, it might wait for a fiber that can run on no other.
  return -await_any({}, {name_, std::min(until, clock::now() + delay_.next())}).error().value();
}

long hooked_call::block_thread(std::span<const pollfd> set, clock::time_point until) {
  if (!std::exchange(has_blocked_, true)) count_blocked_call(self_);
  const auto [deadline, can_cancel] = interrupt_sources_of(self_);
  const scoped_fd doorbell(system_call(SYS_eventfd2, 0, EFD_CLOEXEC));
  const std::stop_callback on_cancel(can_cancel ? this_fiber::stop_token() : std::stop_token(),
                                     [&] { ring_eventfd(doorbell.get()); });
  poll_set all(set.begin(), set.end());
  all.push_back({doorbell.get(), POLLIN, 0});
  const long ready = poll_in_kernel(all, std::min(until, deadline));
  return ready == -EINTR ? 0 : std::min(ready, 0L);
}

}  // namespace weft::detail
