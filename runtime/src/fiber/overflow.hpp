// Turns a stack overflow into a message that names the fiber.
#pragma once

#include <cstddef>
#include <memory>

namespace weft::detail {

/// Installs the handler of SIGSEGV, once. Any fault that isn't an overflow goes on to the handler that it found.
void watch_for_overflows() noexcept;

/// The stack that a worker's signal handlers run on, since the fiber's own is full when it overflows.
class signal_stack {
 public:
  signal_stack();

  /// Call both on the worker's thread.
  void install() noexcept;
  void remove() noexcept;

 private:
  std::size_t size_;
  std::unique_ptr<std::byte[]> memory_;  // left untouched, so it costs no memory.
  bool installed_ = false;
};

}  // namespace weft::detail
