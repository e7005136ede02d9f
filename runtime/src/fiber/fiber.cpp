#include "runtime/src/fiber/fiber.hpp"

#include <mutex>
#include <utility>

namespace weft::detail {

void fiber::cancel(std::errc reason, wakeups& woken, pending_stops& stops) noexcept {
  // Sequentially consistent: pairs with the waiter, which opens its wait and then reads the flag.
  std::errc none{};
  cancelled.compare_exchange_strong(none, reason, seq_cst);
  if (word.cancel() == wait_word::verdict::won_asleep) woken.add(*this);
  const std::lock_guard guard(extras_lock);
  if (extras) stops.take(extras->unrequested_stop);
}

fiber_extras& fiber::need_extras() {
  if (!extras) {
    if (!host) drop_extras_at_end_of_thread();
    adopt_extras(std::make_unique<fiber_extras>());
  }
  return *extras;
}

void fiber::adopt_extras(std::unique_ptr<fiber_extras> made) noexcept {
  const std::lock_guard guard(extras_lock);
  extras = made.release();
}

void fiber::drop_extras() noexcept {
  std::unique_lock guard(extras_lock);
  const fiber_extras* dropped = std::exchange(extras, nullptr);
  guard.unlock();
  delete dropped;
}

inheritance exchange_inherited_values(fiber& self, inheritance values) noexcept {
  return self.inherit(std::move(values));
}

std::shared_ptr<atomic<std::uint64_t>> watch_interrupts(fiber& self) {
  std::shared_ptr<atomic<std::uint64_t>>& watched = self.need_extras().watched_interrupt;
  if (!watched) watched = std::make_shared<atomic<std::uint64_t>>(0);
  return watched;
}

bool is_watched_through(const fiber& self, const atomic<std::uint64_t>& watched) noexcept {
  return self.extras && self.extras->watched_interrupt.get() == &watched;
}

message& operator<<(message& out, const fiber& named) noexcept {
  if (const std::uint64_t id = named.id()) {
    out << "fiber " << id;
  } else {
    out << "a plain thread";
  }
  if (named.extras && !named.extras->name.empty()) out << " " << quoted{named.extras->name};
  return out;
}

}  // namespace weft::detail
