// Which CPUs a runtime's workers keep to, and how what they start gets all the others back.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <vector>

#include "runtime/src/settings/cpu_budget.hpp"
#include "runtime/src/settings/settings.hpp"

namespace weft::detail {

/// Each pinned worker gets the CPU that has the fewest pinned workers of any runtime.
///
/// A thread inherits its creator's affinity. So while any worker is confined, pthread_create's default attributes carry
/// the main thread's mask. A forked child is given the mask from before.
class cpu_claims {
 public:
  /// Throws std::system_error.
  explicit cpu_claims(const resolved_settings& settings);
  cpu_claims(const cpu_claims&) = delete;
  cpu_claims& operator=(const cpu_claims&) = delete;
  ~cpu_claims();

  /// For the thread of that worker. Returns zero or the error.
  int confine(pthread_t thread, std::size_t index) const noexcept;
  void confine_this_spare(std::size_t index) const noexcept;
  /// For such a thread itself, before it runs a fiber.
  void adopt_thread() const noexcept;

  static void reset_after_fork() noexcept;

 private:
  bool confines() const noexcept { return !listed_.empty() || !pinned_.empty(); }

  cpu_mask before_{};
  std::vector<int> listed_;  // WEFT_WORKER_CPUS
  std::vector<int> pinned_;  // for each worker
};

/// The calling thread's mask, or for a confined worker the one from before. Throws std::system_error.
cpu_mask mask_before_pinning();
/// The latter, or null for any other thread.
const cpu_mask* mask_for_children() noexcept;

}  // namespace weft::detail
