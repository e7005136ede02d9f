#include "runtime/src/explain/saved_stacks.hpp"

#include <algorithm>
#include <optional>

// Calls `unwind(collect, frames)` from a frame whose unwind table says that its caller is the saved context below
// `stack_pointer`. The offsets are those of Boost's jump_fcontext, counted from the end of what it pushes.
extern "C" [[gnu::visibility("hidden")]] void weft_unwind_saved(_Unwind_Trace_Fn collect, void* frames,
                                                                const void* stack_pointer,
                                                                decltype(_Unwind_Backtrace)* unwind) noexcept;
asm(R"(
  .pushsection .text
  .p2align 4
  .globl weft_unwind_saved
  .hidden weft_unwind_saved
  .type weft_unwind_saved, %function
weft_unwind_saved:
  .cfi_startproc)"
#if defined(__x86_64__)
    R"(
  push %rbx
  .cfi_adjust_cfa_offset 8
  .cfi_offset rbx, -16
  mov %rdx, %rbx
  .cfi_remember_state
  .cfi_def_cfa rbx, 0
  .cfi_offset rbp, -16
  .cfi_offset rbx, -24
  .cfi_offset r15, -32
  .cfi_offset r14, -40
  .cfi_offset r13, -48
  .cfi_offset r12, -56
  call *%rcx
  .cfi_restore_state
  pop %rbx
  .cfi_adjust_cfa_offset -8
  .cfi_restore rbx)"
#else
    R"(
  stp x19, x30, [sp, -16]!
  .cfi_adjust_cfa_offset 16
  .cfi_offset x19, -16
  .cfi_offset x30, -8
  mov x19, x2
  .cfi_remember_state
  .cfi_def_cfa x19, 0
  .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
  .cfi_offset \number, 8 * (\number - 33)
  .endr
  blr x3
  .cfi_restore_state
  ldp x19, x30, [sp], 16
  .cfi_adjust_cfa_offset -16
  .cfi_restore x19
  .cfi_restore x30)"
#endif
    R"(
  ret
  .cfi_endproc
  .size weft_unwind_saved, . - weft_unwind_saved
  .popsection)");

namespace weft::detail {
namespace {

constexpr std::size_t word = sizeof(std::uintptr_t);

// Another stack has red zones, and wakers write to parts of it.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread, gnu::noinline]] std::uintptr_t read(const std::byte* at) noexcept {
  return *reinterpret_cast<const std::uintptr_t*>(at);
}

// A return address lies in the frame of the function that was called: at its very top on x86-64.
std::optional<std::size_t> find_slot(const std::byte* base, std::size_t low, std::size_t high, std::uintptr_t wanted) {
  for (; high >= low + word; high -= word)
    if (read(base + high - word) == wanted) return high - word;
  return std::nullopt;
}

}  // namespace

const backtrace& saved_stacks::of(const context& saved) {
  const std::byte* const base = saved.saved_stack_pointer();
  const auto depth = static_cast<std::size_t>(saved.memory.top - base);
  std::vector<pattern>& known = patterns_[{depth, read(base - context::resume_address_offset)}];
  for (const pattern& each : known)
    if (std::ranges::all_of(each.slots, [&](const auto& slot) { return read(base + slot.first) == slot.second; }))
      return *each.found;

  unwound_frames unwound;
  weft_unwind_saved(unwound_frames::collect, &unwound, base, _Unwind_Backtrace);
  pattern made{{}, &*distinct_.insert(unwound.from(1)).first};

  constexpr std::size_t most_patterns = 64;  // beyond that, trying them all would cost more than unwinding
  if (known.size() == most_patterns) return *made.found;
  auto offset_of = [&](std::size_t frame) {
    return unwound.frames[frame].stack_pointer - reinterpret_cast<std::uintptr_t>(base);
  };
  for (std::size_t frame = 2; frame < unwound.size; ++frame) {
    const std::uintptr_t address = unwound.frames[frame].resume_at;
    const bool is_inside = offset_of(frame - 1) <= offset_of(frame) && offset_of(frame) <= depth;
    const auto slot = is_inside ? find_slot(base, offset_of(frame - 1), offset_of(frame), address) : std::nullopt;
    if (!slot) return *made.found;
    made.slots.emplace_back(*slot, address);
  }
  return *known.emplace_back(std::move(made)).found;
}

}  // namespace weft::detail
