// The kernel answers a bad pointer with EFAULT. So a hook reads what it is given only once it knows that it can, and
// otherwise leaves the call to libc.
#pragma once

#include <linux/futex.h>

#include <cstddef>
#include <cstdint>

#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/system_call.hpp"

namespace weft::detail {

/// What lies on a fiber's own stack takes no system call.
template <class T>
bool is_readable(const T* first, std::size_t count = 1) noexcept {
  const auto begin = reinterpret_cast<std::uintptr_t>(first), end = begin + count * sizeof(T);
  const fiber* self = current_fiber_if_any();
  const stack own = self ? current_stack_of(*self) : stack();
  if (end < begin) return false;
  if (begin >= reinterpret_cast<std::uintptr_t>(own.bottom) && end <= reinterpret_cast<std::uintptr_t>(own.top))
    return true;
  constexpr std::uintptr_t smallest_page = 4096;
  // A requeue of no waiters only reads the word.
  for (std::uintptr_t word = begin / 4 * 4; word < end; word = (word / smallest_page + 1) * smallest_page)
    if (system_call(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0UL, word, 0) == -EFAULT) return false;
  return true;
}

}  // namespace weft::detail
