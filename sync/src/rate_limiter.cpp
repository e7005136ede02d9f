#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>
#include <string>
#include <weft/rate_limiter.hpp>
#include <weft/this_fiber.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

rate_limiter::rate_limiter(double per_second, std::ptrdiff_t burst)
    : per_second_(per_second), burst_(burst), tokens_(static_cast<double>(burst)) {
  constexpr std::ptrdiff_t largest_burst = 1'000'000'000'000'000;  // a double still counts single tokens
  if (!(per_second > 0) || std::isinf(per_second))
    throw std::invalid_argument("weft: a rate_limiter's rate must be a finite number above zero");
  if (burst < 1 || burst > largest_burst)
    throw std::invalid_argument("weft: a rate_limiter can't have a burst of " + std::to_string(burst) +
                                ": expected 1 to 10^15");
}

double rate_limiter::checked(std::ptrdiff_t tokens) const {
  if (tokens < 0 || tokens > burst_)
    throw std::invalid_argument("weft: a rate_limiter can't give " + std::to_string(tokens) +
                                " tokens at once: expected 0 to its burst of " + std::to_string(burst_));
  return static_cast<double>(tokens);
}

void rate_limiter::fill_until(clock::time_point when) noexcept {
  if (when <= filled_until_) return;
  const std::chrono::duration<double> span = when - std::exchange(filled_until_, when);
  tokens_ = std::min(tokens_ + span.count() * per_second_, static_cast<double>(burst_));
}

clock::time_point rate_limiter::time_of(double wanted) const noexcept {
  return saturating_add(filled_until_, saturate(std::chrono::duration<double>((wanted - tokens_) / per_second_)));
}

void rate_limiter::take_at(double wanted, clock::time_point when, clock::time_point now) noexcept {
  fill_until(when);
  tokens_ = std::max(tokens_ - wanted, 0.0);
  lateness_ = std::max(now - filled_until_, clock::duration::zero());
}

// The bucket stays behind the clock by the lateness, and catches up only as far as it must. Otherwise what is to be
// made up would spill over a small burst.
bool rate_limiter::take_unless_others_wait(double wanted, clock::time_point now) noexcept {
  if (waiters_ != 0) return false;
  if (now - filled_until_ > std::chrono::seconds(1)) lateness_ = {};  // after a pause, there is only the burst
  fill_until(now - lateness_);
  if (tokens_ >= wanted) return tokens_ -= wanted, true;
  const clock::time_point due = time_of(wanted);
  if (due <= now) take_at(wanted, due, now);
  return due <= now;
}

result<void> rate_limiter::try_acquire(std::ptrdiff_t tokens) {
  const double wanted = checked(tokens);
  const clock::time_point now = clock::now();
  const std::lock_guard guard(lock_);
  return take_unless_others_wait(wanted, now) ? result<void>() : errc::would_block;
}

result<void> rate_limiter::acquire(std::ptrdiff_t tokens) {
  const double wanted = checked(tokens);
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  const clock::time_point arrival = clock::now();
  std::unique_lock guard(lock_);
  if (take_unless_others_wait(wanted, arrival)) return {};
  ++waiters_;
  guard.unlock();
  const result<void> taken = take_in_turn(wanted, arrival);
  guard.lock();
  --waiters_;
  return taken;
}

// While anyone waits, only the holder of the turn touches the bucket.
result<void> rate_limiter::take_in_turn(double wanted, clock::time_point arrival) {
  constexpr std::chrono::milliseconds most_made_up(2);
  const result<semaphore::permit> turn = turn_.acquire();
  if (!turn) return turn.error();
  const clock::time_point due = time_of(wanted);
  if (const result<void> slept = this_fiber::sleep_until(due); !slept) return slept;
  const clock::time_point now = clock::now();
  take_at(wanted, std::max({due, arrival, now - most_made_up}), now);
  return {};
}

}  // namespace weft
