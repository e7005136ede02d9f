#pragma once

#include <csignal>
#include <cstdint>
#include <vector>

#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

/// Lives around a switch of a fiber that takes some state of its thread along: what its `on_switch` scopes carry, and
/// its signal mask. Meanwhile the fiber counts as carrying nothing, so the switch itself takes the usual path.
class carried_state {
 public:
  explicit carried_state(fiber& self) noexcept;
  carried_state(const carried_state&) = delete;
  carried_state& operator=(const carried_state&) = delete;
  ~carried_state();

  /// For a fiber that has changed its thread's mask. A mask has a bit for each signal, as the kernel's has.
  static void note_signal_mask(fiber& self, std::uint64_t before, std::uint64_t after) noexcept;
  /// For a fiber that ends while it carries something.
  static void drop(fiber& self) noexcept;

 private:
  fiber& self_;
  std::uint32_t carried_ = 0;
  std::uint64_t own_mask_ = 0;
  std::vector<siginfo_t> pending_;
};

}  // namespace weft::detail
