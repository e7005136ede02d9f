#pragma once

#include <pthread.h>

namespace weft::detail {

/// For a lock of the whole process. A forked child then finds it free, and what it guards whole. Call it once, from a
/// constructor function. A lock that is taken under another has to be registered before that one.
template <auto& Lock>
void hold_across_forks() noexcept {
  constexpr auto unlock = [] { Lock.unlock(); };
  pthread_atfork([] { Lock.lock(); }, unlock, unlock);
}

}  // namespace weft::detail
