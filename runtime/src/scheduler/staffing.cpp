#include "runtime/src/scheduler/staffing.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace weft::detail {
namespace {

// A fiber that computes in chunks lets go of its worker between two, and it takes a few looks to see that it is stuck
// again. The spare stays through those.
constexpr std::size_t looks_before_dismissal = 20;

// Workers that have found no time to sleep for so long can't keep up.
constexpr clock::duration time_before_help = std::chrono::milliseconds(5);

constexpr clock::duration time_between_failed_starts = std::chrono::milliseconds(100);

}  // namespace

bool staffing::any_spare_on_duty() const noexcept {
  for (std::size_t index = crew_.size(); index < crew_.active().size(); ++index)
    if (roster_.has_thread(index) && roster_.all()[index]->duty().is_on()) return true;
  return false;
}

bool staffing::is_free(std::size_t index) noexcept {
  return roster_.has_thread(index) && roster_.all()[index]->duty().is_on() && !seen_.is_held_by_fiber(index);
}

void staffing::adjust(clock::time_point now) noexcept {
  if (crew_.settings().spare_workers == 0) return;
  const idle_workers& idle = crew_.idle();
  const bool any_is_idle = idle.any_idle();
  if (const std::uint32_t naps = idle.naps(); std::exchange(naps_, naps) != naps || any_is_idle) last_idle_ = now;
  const bool fibers_wait = !any_is_idle && crew_.has_work_to_steal();
  if (!fibers_wait && !any_spare_on_duty()) return;

  std::size_t free = 0;
  for (std::size_t index = 0; index < crew_.active().size(); ++index) free += is_free(index) ? 1 : 0;
  if (const std::size_t missing = fibers_wait ? shortfall(free, now) : 0) {
    call_spares(std::min(missing, std::max<std::size_t>(crew_.shared().size(), 1)), now);
    review_ = {};
  } else {
    look_for_surplus(free);
  }
}

std::size_t staffing::shortfall(std::size_t free, clock::time_point now) noexcept {
  if (free >= crew_.size() || (free != 0 && now - last_idle_ < time_before_help)) return 0;
  if (free == 0 || started_fibers_wait()) return crew_.size() - free;
  // A batch of jobs has no more right to a CPU than a long computation has, so it gets only those that lie unused.
  std::size_t blocked = 0, computing = 0;
  for (std::size_t index = 0; index < crew_.active().size(); ++index)
    if (seen_.is_held_by_fiber(index)) ++(seen_.is_blocked(index) ? blocked : computing);
  return std::min(blocked, crew_.size() - std::min(free + computing, crew_.size()));
}

bool staffing::started_fibers_wait() const noexcept {
  return !crew_.shared().of(normal_priority, queue_kind::started).empty() ||
         std::ranges::any_of(crew_.active(), [](dispatcher* each) {
           return each->ready().normal_lane().of(queue_kind::started).has_movable();
         });
}

// No more threads need be free than the pool has workers. Of those, all but one may go if they mostly sleep.
void staffing::look_for_surplus(std::size_t free) noexcept {
  review_.fewest_free = std::min(review_.fewest_free, free);
  review_.sum_of_asleep += crew_.idle().sleeping();
  if (++review_.looks < looks_before_dismissal) return;
  const auto [looks, fewest_free, sum_of_asleep] = std::exchange(review_, {});
  const std::size_t unused = sum_of_asleep * 4 / (looks * 5);
  const std::size_t needed = std::clamp<std::size_t>(fewest_free - std::min(unused, fewest_free), 1, crew_.size());
  if (fewest_free > needed) dismiss_spares(fewest_free - needed);
}

void staffing::call_spares(std::size_t count, clock::time_point now) noexcept try {
  for (; count > 0 && now >= retry_at_ && roster_.call_spare(); --count) last_start_failed_ = false;
} catch (const std::exception& error) {
  last_start_failed_ = true;
  retry_at_ = now + time_between_failed_starts;
  if (!std::exchange(has_warned_, true))
    shared_.observer->warn(message() << "can't start a spare worker (" << error.what()
                                     << "). Fibers wait until one can be started.");
}

void staffing::dismiss_spares(std::size_t count) noexcept {
  for (std::size_t index = crew_.active().size(); count > 0 && index-- > crew_.size();) {
    if (!is_free(index)) continue;
    roster_.dismiss_spare(index);
    --count;
  }
}

const char* staffing::obstacle() const noexcept {
  if (crew_.settings().spare_workers == 0) return "every worker is stuck, and WEFT_SPARE_WORKERS is 0";
  return last_start_failed_ ? "every worker is stuck, and no spare can be started"
                            : "every worker is stuck, and so is every spare that WEFT_SPARE_WORKERS allows";
}

}  // namespace weft::detail
