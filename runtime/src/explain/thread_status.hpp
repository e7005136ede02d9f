#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// What /proc says of another thread of this process. Looking at a program must not change what it does, and a signal
/// does change a system call that sleeps.
class thread_status {
 public:
  thread_status() = default;
  explicit thread_status(pid_t thread);

  /// False if it blocks the signal, or sleeps in a call that is unknown or that would return with half its work done.
  bool may_be_sent(int signal) const noexcept;
  /// For the handler. Sleeps and polls fail with EINTR whatever the handler's flags are, so this makes the call again.
  void repeat_call_if_interrupted(mcontext_t& machine) const noexcept;
  /// Where the call that it sleeps in returns to, or zero.
  std::uintptr_t call_site() const noexcept { return resume_at_; }
  /// The name of that call, if a signal would make it return with half its work done. Otherwise it is empty.
  std::string_view fragile_call() const noexcept;

 private:
  bool is_running_ = false;
  std::uint64_t blocked_signals_ = 0;
  long call_ = 0;
  std::array<std::uint64_t, 6> arguments_{};
  std::uint64_t stack_pointer_ = 0, resume_at_ = 0;
};

}  // namespace weft::detail
