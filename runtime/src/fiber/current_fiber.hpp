// Which fiber, or plain thread, the caller is.
#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

struct fiber;

/// The record of whatever is running, or null on a thread that has never used weft. Compilers keep a thread-local's
/// address across a switch, so it is read in assembly. The record stays right after a switch; its `host` doesn't.
[[gnu::always_inline]] inline fiber* current_fiber_if_any() noexcept {
  fiber* running;
#if defined(__x86_64__)
  asm volatile("movq weft_running_fiber@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(running) : : "memory");
#else
  void* thread;
  asm volatile(
      "mrs %1, tpidr_el0\n\t"
      "adrp %0, :gottprel:weft_running_fiber\n\t"
      "ldr %0, [%0, :gottprel_lo12:weft_running_fiber]\n\t"
      "ldr %0, [%1, %0]"
      : "=r"(running), "=r"(thread)
      :
      : "memory");
#endif
  return running;
}

[[gnu::cold]] fiber& become_plain_thread() noexcept;

/// The same, but it makes a plain thread's record on first use, and so is not for a signal handler.
[[gnu::always_inline]] inline fiber& current_fiber() noexcept {
  fiber* running = current_fiber_if_any();
  return running ? *running : become_plain_thread();
}

/// The thread-local behind them, which a worker writes at each switch. Null makes this a plain thread again.
atomic<fiber*>& current_fiber_slot() noexcept;

/// For a plain thread that is about to get a name, a stop token or locals.
void drop_extras_at_end_of_thread();

}  // namespace weft::detail
