#include "runtime/src/explain/thread_status.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "runtime/src/base/text_file.hpp"

namespace weft::detail {
namespace {

std::ifstream open_file_of(pid_t thread, const char* name) {
  return open_text("/proc/self/task/" + std::to_string(thread) + name);
}

}  // namespace

thread_status::thread_status(pid_t thread) {
  std::ifstream status = open_file_of(thread, "/status");
  for (std::string field; status >> field;) {
    if (field == "State:") is_running_ = status >> field && field == "R";
    if (field == "SigBlk:") status >> std::hex >> blocked_signals_;
  }
  // A process that has changed its user may not read this one.
  std::ifstream line = open_file_of(thread, "/syscall");
  if (line.is_open()) is_running_ = line.peek() == 'r';
  line >> call_ >> std::hex;
  for (std::uint64_t& argument : arguments_) line >> argument;
  line >> stack_pointer_ >> resume_at_;
}

bool thread_status::may_be_sent(int signal) const noexcept {
  return (blocked_signals_ >> (signal - 1) & 1) == 0 && (is_running_ || (resume_at_ != 0 && fragile_call().empty()));
}

std::string_view thread_status::fragile_call() const noexcept {
  if (call_ == SYS_recvfrom && arguments_[3] & MSG_WAITALL) return "recvfrom";
  if (call_ == SYS_recvmsg && arguments_[2] & MSG_WAITALL) return "recvmsg";
  constexpr std::pair<long, std::string_view> transfers[] = {
      {SYS_write, "write"},       {SYS_writev, "writev"},     {SYS_pwritev2, "pwritev2"},
      {SYS_sendto, "sendto"},     {SYS_sendmsg, "sendmsg"},   {SYS_sendmmsg, "sendmmsg"},
      {SYS_recvmmsg, "recvmmsg"}, {SYS_sendfile, "sendfile"}, {SYS_splice, "splice"}};
  for (const auto& [number, name] : transfers)
    if (number == call_) return name;
  return {};
}

// The thread may have gone on to another call since the look, so everything that can be compared is.
void thread_status::repeat_call_if_interrupted(mcontext_t& machine) const noexcept {
#if defined(__x86_64__)
  auto value_in = [&](int index) { return static_cast<std::uint64_t>(machine.gregs[index]); };
  constexpr int argument_registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
  if (value_in(REG_RIP) != resume_at_ || value_in(REG_RSP) != stack_pointer_ || machine.gregs[REG_RAX] != -EINTR ||
      !std::ranges::equal(argument_registers, arguments_, {}, value_in))
    return;
  machine.gregs[REG_RAX] = call_;
  machine.gregs[REG_RIP] -= 2;
#else
  if (machine.pc != resume_at_ || machine.sp != stack_pointer_ || static_cast<long>(machine.regs[0]) != -EINTR ||
      static_cast<long>(machine.regs[8]) != call_ ||
      !std::equal(arguments_.begin() + 1, arguments_.end(), machine.regs + 1))
    return;
  machine.regs[0] = arguments_[0];
  machine.pc -= 4;
#endif
}

}  // namespace weft::detail
