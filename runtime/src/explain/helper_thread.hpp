// Reading debug information takes more stack than a fiber or a generator may have, and makes calls that the hook would
// park.
#pragma once

#include <exception>
#include <future>

#include "runtime/src/base/message.hpp"
#include "runtime/src/fiber/hook_off.hpp"

namespace weft::detail {

/// Calls `work` on a new thread, and holds up the caller's own until it has returned.
auto on_helper_thread(auto work) {
  const hook_off plain;
  return std::async(std::launch::async, work).get();
}

/// The same for a report that nobody could handle the failure of.
void report_on_helper_thread(const char* purpose, auto work) noexcept try {
  on_helper_thread(work);
} catch (const std::exception& error) {
  (message() << "can't " << purpose << ": " << error.what()).log();
}

}  // namespace weft::detail
