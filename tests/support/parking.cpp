#include "tests/support/parking.hpp"

#include <weft/this_fiber.hpp>

#include "runtime/src/fiber/fiber.hpp"

void parking_watch::watch_me() { watched_ = &weft::detail::current_fiber(); }

void parking_watch::await() const {
  while (!watched_ || !watched_.load()->word.is_open()) {
    weft::this_fiber::yield();
    std::this_thread::yield();
  }
}

void await_full_idle(const weft::runtime& pool) {
  auto activity = [&] {
    std::uint64_t total = 0;
    for (const weft::worker_stats& worker : pool.stats().workers) total += worker.sleeps + worker.switches;
    return total;
  };
  for (std::uint64_t before = UINT64_MAX; before != activity();) {
    before = activity();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}
