#pragma once

#include <array>
#include <cstddef>

#include "runtime/src/settings/settings.hpp"
#include "runtime/src/stacks/stack_allocator.hpp"

namespace weft::detail {

/// Stacks for generators. They belong to the process, because a generator may outlive any runtime or never meet one.
class generator_stacks {
 public:
  /// The settings of the caller's runtime, or for a plain thread those of the environment.
  static const resolved_settings& settings_in_force();
  static generator_stacks& with(guard_kind guard);

  /// Throws std::system_error.
  stack take(std::size_t size);
  void give_back(const stack& unused) noexcept;

 private:
  explicit generator_stacks(guard_kind guard) noexcept : cold_(guard) {}

  stack_allocator cold_;
  std::array<stack, 16> warm_;  // the latest last
  std::size_t warm_count_ = 0;
};

}  // namespace weft::detail
