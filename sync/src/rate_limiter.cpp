#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>
#include <string>
#include <weft/rate_limiter.hpp>

#include "runtime/src/wait/waiter.hpp"

namespace weft {

using namespace detail;

/// On the waiter's stack. The limiter's lock guards it.
struct rate_limiter::request {
  double wanted;
  clock::time_point arrival;
  bool is_served = false;
  wait_list while_first{};
};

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
  constexpr std::chrono::milliseconds most_made_up(2);
  fill_until(when);
  tokens_ = std::max(tokens_ - wanted, 0.0);
  lateness_ = std::clamp<clock::duration>(now - filled_until_, {}, most_made_up);
}

// The bucket stays behind the clock by the lateness, and catches up only as far as it must. Otherwise what is to be
// made up would spill over a small burst.
bool rate_limiter::take_unless_others_wait(double wanted, clock::time_point now) noexcept {
  if (first_) return false;
  if (now - filled_until_ > std::chrono::seconds(1)) lateness_ = {};  // after a pause, there is only the burst
  fill_until(now - lateness_);
  if (tokens_ >= wanted) return tokens_ -= wanted, true;
  const clock::time_point due = time_of(wanted);
  if (due <= now) take_at(wanted, due, now);
  return due <= now;
}

// The new first waiter is woken, to set its timer or to find that it has been served too.
void rate_limiter::advance_line(wakeups& woken) noexcept {
  const wait_link* const next = others_.claim_first(woken);
  first_ = next ? static_cast<request*>(next->payload) : nullptr;
}

// Whoever comes by serves all whose tokens are due, so no waiter depends on the turn of the one before it.
void rate_limiter::serve_line(clock::time_point now, wakeups& woken) noexcept {
  for (; first_; advance_line(woken)) {
    const clock::time_point due = std::max(time_of(first_->wanted), first_->arrival);
    if (due > now) return;
    take_at(first_->wanted, due, now);
    first_->is_served = true;
    first_->while_first.claim_first(woken);
  }
}

result<void> rate_limiter::try_acquire(std::ptrdiff_t tokens) {
  const double wanted = checked(tokens);
  const clock::time_point now = clock::now();
  wakeups woken;
  const std::lock_guard guard(lock_);
  serve_line(now, woken);
  return take_unless_others_wait(wanted, now) ? result<void>() : errc::would_block;
}

result<void> rate_limiter::acquire(std::ptrdiff_t tokens) {
  const double wanted = checked(tokens);
  if (const std::errc reason = pending_interrupt(enter_wait()); reason != std::errc{}) return reason;
  request own{wanted, clock::now()};
  wakeups woken;
  std::unique_lock guard(lock_);
  serve_line(own.arrival, woken);
  if (take_unless_others_wait(wanted, own.arrival)) return {};
  if (!first_) first_ = &own;
  return wait_in_line(own, guard, woken);
}

// NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): it leaves the line before it returns.
result<void> rate_limiter::wait_in_line(request& own, std::unique_lock<spin_lock>& guard, wakeups& woken) noexcept {
  result<void> waited;
  while (waited && !own.is_served) {
    const bool is_first = first_ == &own;
    wait_link link{.payload = &own};
    waiter wait(current_fiber(), {"rate limiter", this}, interruptible, is_first ? time_of(own.wanted) : never);
    wait.join(is_first ? own.while_first : others_, link);
    wait.open();
    guard.unlock();
    if (!woken.empty()) woken.deliver();
    waited = wait.park().status();
    wait.leave(link, lock_);

    const clock::time_point now = clock::now();
    guard.lock();
    if (!waited && first_ == &own) advance_line(woken);
    serve_line(now, woken);
  }
  return own.is_served ? result<void>() : waited;
}
// NOLINTEND(clang-analyzer-core.StackAddressEscape)

}  // namespace weft
