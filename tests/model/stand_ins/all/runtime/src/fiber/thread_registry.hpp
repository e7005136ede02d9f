// Relacy finds deadlocks itself.
#pragma once

namespace weft::detail {

struct thread_registry {
  static void add_this_thread() {}
  static void fall_asleep() {}
  static void wake_up() {}
};

struct registered_wait {
  explicit registered_wait(const auto&...) {}
};

}  // namespace weft::detail
