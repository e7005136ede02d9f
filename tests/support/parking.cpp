#include "tests/support/parking.hpp"

#include <weft/fiber_local.hpp>
#include <weft/this_fiber.hpp>

#include "runtime/src/fiber/fiber.hpp"

namespace {

// The record of a fiber on its own thread is freed when that ends. If the kernel ends its wait, only this shows TSan
// that the watcher had stopped reading the record by then.
std::atomic<int> watches_ended = 0;
struct outlasts_watchers {
  ~outlasts_watchers() { static_cast<void>(watches_ended.load()); }
};
weft::fiber_local<outlasts_watchers> at_end;

}  // namespace

void parking_watch::watch_me() {
  weft::detail::fiber& self = weft::detail::current_fiber();
  if (self.has_own_thread() && self.id() != 0) static_cast<void>(*at_end);
  watched_ = &self;
}

void parking_watch::await() const {
  while (!watched_ || !watched_.load()->word.is_open()) {
    weft::this_fiber::yield();
    std::this_thread::yield();
  }
  ++watches_ended;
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
