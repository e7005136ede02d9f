#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/clock.hpp>

#include "runtime/src/scheduler/roster.hpp"
#include "runtime/src/scheduler/sightings.hpp"

namespace weft::detail {

/// Decides how many spares are on duty. C++ can't be preempted safely, but its thread can. So a fiber that is stuck
/// keeps its thread, and while others wait, a spare makes up the number of threads that take new turns. It does that
/// only if the rest can't keep up: a thread more than is needed waits for a CPU, and its fibers with it.
class staffing {
 public:
  staffing(shared_state& shared, roster& threads, sightings& seen) noexcept
      : shared_(shared), roster_(threads), seen_(seen) {}

  void adjust(clock::time_point now) noexcept;
  bool any_spare_on_duty() const noexcept;
  /// Why no further spare came when one was last wanted.
  const char* obstacle() const noexcept;

 private:
  /// What some looks in a row have seen of the threads on duty.
  struct review {
    std::size_t looks = 0;
    std::size_t fewest_free = SIZE_MAX;
    std::size_t sum_of_asleep = 0;
  };

  bool is_free(std::size_t index) noexcept;
  std::size_t shortfall(std::size_t free, clock::time_point now) noexcept;
  bool started_fibers_wait() const noexcept;
  void look_for_surplus(std::size_t free) noexcept;
  void call_spares(std::size_t count, clock::time_point now) noexcept;
  void dismiss_spares(std::size_t count) noexcept;

  shared_state& shared_;
  crew& crew_ = shared_.crew;
  roster& roster_;
  sightings& seen_;
  review review_;
  std::uint32_t naps_ = 0;
  clock::time_point last_idle_;
  clock::time_point retry_at_;
  bool last_start_failed_ = false;
  bool has_warned_ = false;
};

}  // namespace weft::detail
