#include "runtime/src/scheduler/delay_gauge.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {

clock::duration delay_gauge::probe::look(std::uint32_t departures, std::size_t size, clock::duration elapsed) noexcept {
  if (size == 0) *this = {};
  if (is_timing_ && static_cast<std::int32_t>(departures - departures_at_end_) < 0)
    return std::max(so_far_ += elapsed, last_);
  last_ = std::exchange(so_far_, {});
  is_timing_ = size != 0;
  departures_at_end_ = departures + static_cast<std::uint32_t>(size);
  return last_;
}

void delay_gauge::look(clock::duration elapsed, const sightings& seen) noexcept {
  clock::duration longest{};
  for (const queue_kind kind : queue_kinds) {
    const auto slot = static_cast<std::size_t>(kind);
    const locked_queue& shared = crew_.shared().of(normal_priority, kind);
    longest = std::max(longest, of_shared_[slot].look(shared.departures(), shared.size(), elapsed));
    for (dispatcher* each : crew_.active()) {
      const turn_queue& own = each->ready().normal_lane().of(kind);
      // What is pinned behind one stuck fiber says nothing of how long a new request would wait.
      const bool is_bypassed = crew_.has_thieves() && seen.is_stuck(each->index());
      const std::size_t size = own.movable_size() + (is_bypassed ? 0 : own.pinned_size());
      const std::uint32_t departures = own.movable_departures() + own.pinned_departures();
      longest = std::max(longest, of_workers_[each->index()][slot].look(departures, size, elapsed));
    }
  }
  // It rises at once and falls by an eighth at each look, so that the last fibers of a long queue still see it.
  const clock::duration faded = delay() * 7 / 8;
  delay_.store(std::max(longest, faded < std::chrono::microseconds(100) ? clock::duration() : faded), relaxed);
  record(delay());
}

void delay_gauge::record(clock::duration reading) noexcept {
  const auto& limits = delay_histogram::limits_in_microseconds;
  const auto* bucket = std::ranges::lower_bound(limits, std::chrono::ceil<std::chrono::microseconds>(reading).count());
  counts_[static_cast<std::size_t>(bucket - limits.begin())].add();
  sum_.add(static_cast<std::uint64_t>(reading.count()));
}

delay_histogram delay_gauge::histogram() const noexcept {
  delay_histogram copy{.sum = clock::duration(sum_.get())};
  std::ranges::transform(counts_, copy.counts.begin(), &counter::get);
  return copy;
}

}  // namespace weft::detail
