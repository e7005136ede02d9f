#pragma once

#include <cstdint>
#include <stdexcept>
#include <weft/detail/job.hpp>

#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

/// Throws std::invalid_argument.
inline void set_stack_size_and_priority(job& work, const fiber_options& how, const resolved_settings& runtime) {
  if (how.stack_size != 0) {
    const std::size_t size = checked_stack_size(how.stack_size);
    if (size != runtime.stack_size) work.stack_kib = static_cast<std::uint32_t>(size >> 10);
  }
  if (how.priority) {
    if (static_cast<std::size_t>(*how.priority) >= priority_count)
      throw std::invalid_argument("weft: fiber_options::priority is none of high, normal and background");
    work.priority = static_cast<std::uint8_t>(*how.priority);
  }
}

}  // namespace weft::detail
