// A child of vfork runs on its parent's stack and thread-locals, so it would pass for the fiber, and a wait would run
// the worker's other fibers inside it. Until the parent goes on, the fiber therefore counts as being in a signal
// handler, where every call is libc's own and nothing parks. held_file.cpp keeps the child's closes from the parent's
// calls.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <utility>
#include <weft/errno.hpp>

#include "io/hook/base/real_calls.hpp"
#include "io/hook/base/signals.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/sanitizers.hpp"
#include "runtime/src/base/system_call.hpp"

#if defined(WEFT_TSAN)

// TSan can't follow a child that shares its memory, and its own vfork is a fork too.
WEFT_HOOK pid_t vfork() noexcept { return fork(); }
WEFT_HOOK pid_t __vfork() noexcept { return fork(); }

#else

extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_handle_vfork(void* stack_pointer);

namespace weft::detail {

#define WEFT_FOR_ASSEMBLY extern "C" [[gnu::used, gnu::visibility("hidden")]]

/// Returns the count that the parent is to get back.
WEFT_FOR_ASSEMBLY std::uint32_t weft_before_vfork() noexcept {
  return std::exchange(unhooked_count(), unhooked_count() | in_child_of_vfork);
}

// As for posix_spawn, the child must not inherit a pinned worker's one CPU.
WEFT_FOR_ASSEMBLY void weft_in_child_of_vfork() noexcept {
  if (const cpu_mask* all = mask_for_children()) system_call(SYS_sched_setaffinity, 0, sizeof *all, all->data());
}

// The child never returned from its frames, so ASan still has their red zones poisoned.
WEFT_FOR_ASSEMBLY [[gnu::no_sanitize_address]] pid_t weft_after_vfork(long outcome, std::uint32_t unhooked,
                                                                      void* callers_stack) noexcept {
  if (__asan_handle_vfork) __asan_handle_vfork(callers_stack);
  unhooked_count() = unhooked;
  if (outcome >= 0) return static_cast<pid_t>(outcome);
  errno = static_cast<int>(-outcome);
  return -1;
}

}  // namespace weft::detail

#define WEFT_BEGIN_VFORK                                    \
  ".pushsection .text\n.p2align 4\n.globl vfork, __vfork\n" \
  ".type vfork, %function\n.type __vfork, %function\nvfork:\n__vfork:\n.cfi_startproc"
#define WEFT_END_VFORK ".cfi_endproc\n.size vfork, . - vfork\n.size __vfork, . - __vfork\n.popsection"

// The child returns first, and overwrites whatever lies below the caller's frame. So the parent keeps its return
// address and its count in registers. Only the kernel promises to leave those alone, and libc's vfork is no more than
// the system call, so that is made here.
#if defined(__x86_64__)
static_assert(SYS_vfork == 58);
// The child leaves by a jump, so that the parent's entry stays on a shadow stack, which they share too.
asm(WEFT_BEGIN_VFORK R"(
  endbr64
  push %rax
  .cfi_adjust_cfa_offset 8
  call weft_before_vfork
  mov %eax, %esi
  pop %rax
  .cfi_adjust_cfa_offset -8
  pop %r8
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %r8
  mov $58, %eax
  syscall
  mov %rsp, %rdx
  push %r8
  .cfi_adjust_cfa_offset 8
  .cfi_restore %rip
  mov %rax, %rdi
  test %rax, %rax
  jnz weft_after_vfork
  push %rax
  .cfi_adjust_cfa_offset 8
  call weft_in_child_of_vfork
  pop %rax
  .cfi_adjust_cfa_offset -8
  pop %r8
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %r8
  xor %eax, %eax
  jmp *%r8
)" WEFT_END_VFORK);
#else
static_assert(SYS_clone == 220 && (CLONE_VM | CLONE_VFORK | SIGCHLD) == 0x4111);
// `hint 34` is `bti c`. With a null stack, the child of clone goes on on its parent's.
asm(WEFT_BEGIN_VFORK R"(
  hint 34
  stp x29, x30, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_rel_offset x30, 8
  bl weft_before_vfork
  ldp x29, x30, [sp], 16
  .cfi_adjust_cfa_offset -16
  .cfi_restore x30
  mov w9, w0
  mov x0, 0x4111
  mov x1, 0
  mov x8, 220
  svc 0
  cbz x0, 1f
  mov w1, w9
  mov x2, sp
  b weft_after_vfork
1:
  stp x29, x30, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_rel_offset x30, 8
  bl weft_in_child_of_vfork
  ldp x29, x30, [sp], 16
  .cfi_adjust_cfa_offset -16
  .cfi_restore x30
  mov w0, 0
  ret
)" WEFT_END_VFORK);
#endif

#endif
