#include "io/src/child_process.hpp"

#include <sys/wait.h>

#include <mutex>
#include <weft/this_fiber.hpp>

#include "io/src/retry_delay.hpp"
#include "io/src/socket_call.hpp"
#include "io/src/socket_setup.hpp"

namespace weft::detail {

void child_process::adopt(pid_t started) noexcept {
  id_ = started;
  reaping_ = -EAGAIN;
  ended_ = socket(own_new_descriptor(system_call(SYS_pidfd_open, started, 0)).value_or(0U));
}

long child_process::reap_locked() noexcept {
  if (reaping_ != -EAGAIN) return reaping_;
  int raw = 0;
  const long found = system_call(SYS_wait4, id_, &raw, WNOHANG, nullptr);
  if (found > 0) status_ = WIFSIGNALED(raw) ? exit_status{-1, WTERMSIG(raw)} : exit_status{WEXITSTATUS(raw), 0};
  return reaping_ = found == 0 ? -EAGAIN : std::min(found, 0L);
}

long child_process::reap() noexcept {
  const std::lock_guard guard(lock_);
  return reap_locked();
}

result<exit_status> child_process::wait() noexcept {
  result<void> waited =
      call_until_ready(access::key(ended_), {direction::in, "process"}, [this](int) { return reap(); }).error();
  // Without a pidfd or room in an epoll, nothing tells of the end.
  for (retry_delay delay; !waited;) {
    if (is_interrupt(waited.error())) return failure{waited};
    const long outcome = reap();
    if (outcome != -EAGAIN) return outcome == 0 ? result<exit_status>(status_) : error_of(outcome);
    if (const result<void> slept = this_fiber::sleep_for(delay.next()); !slept) waited = slept;
  }
  return status_;
}

result<void> child_process::kill(int signal) noexcept {
  const std::lock_guard guard(lock_);
  return reap_locked() == -EAGAIN ? error_of(system_call(SYS_kill, id_, signal)) : std::error_code();
}

}  // namespace weft::detail
