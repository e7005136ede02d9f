#pragma once

#include <array>
#include <memory>

#include "runtime/src/blocking/blocking_pool.hpp"

namespace weft::detail {

/// A runtime's pools. There is one for each kind of call, so that none can starve another: the holder of a lock may
/// have to write a file while every thread for users' calls waits for that lock.
class blocking_pools {
 public:
  blocking_pools(const resolved_settings& settings, fiber_runtime& runtime)
      : all_{std::make_shared<blocking_pool>(settings, "weft::blocking", &runtime),
             std::make_shared<blocking_pool>(settings, "files"),
             std::make_shared<blocking_pool>(settings, "name look-ups")} {}

  blocking_pool& for_users() const noexcept { return *all_[0]; }
  blocking_pool& for_files() const noexcept { return *all_[1]; }
  blocking_pool& for_lookups() const noexcept { return *all_[2]; }

  void close() const noexcept {
    for (const auto& each : all_) each->close();
  }
  void freeze() const noexcept {
    for (const auto& each : all_) each->freeze();
  }
  blocking_stats stats() const noexcept {
    blocking_stats sum;
    for (const auto& each : all_) {
      const blocking_stats one = each->stats();
      sum = {sum.threads + one.threads, sum.busy + one.busy, sum.queued + one.queued, sum.finished + one.finished};
    }
    return sum;
  }

 private:
  std::array<std::shared_ptr<blocking_pool>, 3> all_;
};

}  // namespace weft::detail
