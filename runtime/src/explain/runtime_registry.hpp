#pragma once

#include <sys/types.h>

#include <weft/detail/linked_list.hpp>

#include "runtime/src/explain/diagnostics.hpp"

namespace weft::detail {

/// The runtimes of the process, and the thread outside the registry whose end one of them watches for. The thread
/// registry's lock guards it.
struct runtime_registry {
  /// These two take the lock.
  static void add(diagnostics& runtime) noexcept;
  static void remove(diagnostics& runtime) noexcept;

  /// Has a worker wake when that thread ends, and no longer at the end of the last. Zero is none. Returns zero or minus
  /// the error.
  long watch_unknown_thread(pid_t thread) noexcept;

  linked_list<diagnostics> runtimes;
  pid_t unknown_thread = 0;
};

/// The gdb extension starts here.
extern constinit runtime_registry known_runtimes;

}  // namespace weft::detail
