#pragma once

#include "runtime/src/base/thread_sleep.hpp"
#include "runtime/src/fiber/fiber.hpp"

namespace weft::detail {

/// The record of a thread that is no worker. Where a fiber would park, it sleeps in the kernel.
struct plain_thread : fiber {
  thread_sleep sleep;
};

/// For a record without a host.
inline thread_sleep& sleep_of(fiber& thread) noexcept { return static_cast<plain_thread&>(thread).sleep; }

}  // namespace weft::detail
