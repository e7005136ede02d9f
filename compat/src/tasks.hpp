// The life of a task, and the register of those that are alive.
#pragma once

#include <task.h>

#include <cstddef>

namespace weft::libtask {

/// What a task gets beyond the stack that it asks for: weft's frames, and a signal's, are deeper than libtask's were.
inline constexpr std::size_t stack_headroom = 16 << 10;

/// The body of a task's fiber.
void run_task(Task* task);
/// Ends the process if only system tasks are left.
void exit_if_none_is_awaited();
/// For when no task can ever run again.
[[noreturn]] void exit_stalled();
/// For any thread.
void list_tasks();

}  // namespace weft::libtask
