#pragma once

#include <chrono>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/shared_state.hpp"
#include "runtime/src/scheduler/sightings.hpp"
#include "runtime/src/scheduler/staffing.hpp"

namespace weft::detail {

/// Notices ready fibers that no thread can run, and has the observer say so. It does that once, and again only after
/// they have all had their turns.
class hang_watch {
 public:
  static constexpr clock::duration patience = std::chrono::seconds(3);

  hang_watch(shared_state& shared, const sightings& seen, const staffing& spares) noexcept
      : shared_(shared), seen_(seen), staffing_(spares) {}

  /// `elapsed` is the time since the last look.
  void look(clock::duration elapsed) noexcept;

 private:
  void report(const dispatcher& stuck, const char* cause) noexcept;

  shared_state& shared_;
  const sightings& seen_;
  const staffing& staffing_;
  clock::duration waited_{};
  bool has_reported_ = false;
};

}  // namespace weft::detail
