// The evidence that a fiber in a hooked call can go on on another thread.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "runtime/src/fiber/fiber.hpp"
#include "runtime/src/fiber/module_judge.hpp"
#include "runtime/src/stacks/saved_stacks.hpp"

namespace weft::detail {

/// It remembers its verdicts, so it should last for one rescue only: a library may be unloaded later.
class move_check {
 public:
  explicit move_check(const move_question& asked) noexcept : asked_(asked) {}

  /// Why the fiber has to stay, or nothing. The caller keeps it from being resumed. Throws std::bad_alloc.
  std::string_view obstacle_for(const fiber& queued);

 private:
  std::string_view obstacle_in(const backtrace& frames);

  const move_question asked_;
  saved_stacks unwound_;
  std::map<const backtrace*, std::string_view> of_stack_;
  std::map<std::uintptr_t, std::string> of_module_;
};

}  // namespace weft::detail
