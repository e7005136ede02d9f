#pragma once

#include <cstdint>
#include <weft/detail/atomic.hpp>

#include "runtime/src/scheduler/worker.hpp"

namespace weft::detail {

/// Gives each worker of the fixed pool an io_uring, or else none of them. A ring belongs to the thread that opens it,
/// so the workers do that themselves while the runtime's constructor waits. Spares make each call alone.
class call_rings {
 public:
  explicit call_rings(const crew& workers) noexcept : crew_(workers) {}

  /// For a worker's thread, first and last.
  void open_for(worker& own) noexcept;
  static void close_for(worker& own) noexcept { own.events().calls().ring().close(); }

  /// Once the fixed pool has been started. Returns `on` or `off`. Throws std::system_error if `on` was asked for in
  /// vain.
  io_uring_use settle();

 private:
  const crew& crew_;
  atomic<std::uint32_t> tried_{0};
  atomic<long> refusal_{0};
};

}  // namespace weft::detail
