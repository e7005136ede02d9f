#include <stdexcept>
#include <weft/this_fiber.hpp>
#include <weft/ticker.hpp>

namespace weft {

clock::duration ticker::checked(clock::duration period) {
  if (period == clock::duration::zero()) throw std::invalid_argument("weft: a ticker's period must be above zero");
  return period;
}

result<void> ticker::wait() {
  for (;;)
    if (const result<void> slept = this_fiber::sleep_until(next_tick()); !slept || try_wait()) return slept;
}

result<void> ticker::try_wait() noexcept {
  const clock::time_point now = clock::now();
  for (clock::time_point due = next_tick(); due <= now;) {
    const clock::time_point latest = now - (now - due) % period_;
    if (next_.compare_exchange_weak(due, detail::saturating_add(latest, period_), detail::relaxed)) return {};
  }
  return errc::would_block;
}

}  // namespace weft
