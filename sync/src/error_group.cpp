#include <mutex>
#include <stdexcept>
#include <string>
#include <weft/error_group.hpp>
#include <weft/shield.hpp>
#include <weft/this_fiber.hpp>

namespace weft {

error_group::error_group(std::ptrdiff_t limit) {
  if (limit < 1)
    throw std::invalid_argument("weft: an error_group can't have a limit of " + std::to_string(limit) +
                                ": expected 1 or more");
  places_.emplace(limit);
}

error_group::kept_failure::~kept_failure() {
  if (!was_collected) detail::log_if_failed("a task", status);
}

result<semaphore::permit> error_group::admit() noexcept {
  if (!places_) return semaphore::permit();
  result<semaphore::permit> place = places_->acquire();
  report(place.error());
  return place;
}

void error_group::report(result<void> outcome) noexcept {
  if (outcome) return;
  std::unique_lock guard(lock_);
  const bool is_first = first_failure_.status.has_value();
  if (is_first) first_failure_.status = outcome;
  guard.unlock();
  if (!is_first) return detail::log_if_failed("a task", outcome);
  const bool is_late = outcome.error() == std::errc::timed_out && this_fiber::time_left() == clock::duration::zero();
  detail::access::children(children_).cancel(is_late ? std::errc::timed_out : std::errc::operation_canceled);
}

result<void> error_group::first_failure() noexcept {
  const std::lock_guard guard(lock_);
  return first_failure_.status;
}

bool error_group::is_aftermath(std::error_code thrown) noexcept {
  return !first_failure() && thrown == detail::access::children(children_).cancel_reason();
}

result<void> error_group::wait() {
  report(children_.join());
  // The children are cancelled by now, if any are left.
  const shield patient;
  children_.wait();
  const std::lock_guard guard(lock_);
  first_failure_.was_collected = !first_failure_.status;
  return first_failure_.status;
}

}  // namespace weft
