// Counts the thread locks that each fiber holds. If it parked under one, the next fiber on its thread to want that
// lock would block the worker for good, or with a recursive lock walk straight in.
#pragma once

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

inline void note_lock() noexcept {
  if (fiber* self = current_fiber_if_any()) ++self->thread_locks;
}

// A thread may have taken the lock before it first used weft.
inline void note_unlock() noexcept {
  if (fiber* self = current_fiber_if_any(); self && self->thread_locks > 0) --self->thread_locks;
}

}  // namespace weft::detail
