#include "runtime/src/simulation.hpp"

#include <exception>
#include <memory>
#include <mutex>
#include <random>
#include <weft/simulate.hpp>

#include "runtime/src/explain/dump.hpp"
#include "runtime/src/scheduler.hpp"
#include "runtime/src/waiter.hpp"

namespace weft::detail {

// Some faults need a switch at one call, and others need a fiber to get past many. So seeds differ in how often they
// switch: at every call, or within 2, 4, 8 or 16.
simulation::simulation(std::uint64_t seed) noexcept
    : seed_(seed), luck_(quick_random(seed).next()), budget_limit_(std::size_t{1} << luck_.below(5)) {}

resolved_settings simulation::settings() {
  resolved_settings alone =
      resolve_settings({.workers = 1, .pin_workers = false, .dump_signal = 0, .stall_time = clock::duration()});
  alone.trace_file.clear();
  return alone;
}

runnable* simulation::pick() noexcept {
  if (ready_.empty()) return nullptr;
  runnable* picked = std::exchange(ready_[luck_.below(ready_.size())], ready_.back());
  ready_.pop_back();
  return picked;
}

void simulation::end() noexcept {
  wakeups woken;
  const std::lock_guard guard(lock_);
  has_ended_ = true;
  caller_.claim_all(woken);
}

void simulation::await_end() noexcept {
  std::unique_lock guard(lock_);
  wait_link link;
  const wait_reason reason{.action = "a simulation", .ends_by = wait_end::outside};
  if (!has_ended_) waiter(current_fiber(), reason, uninterruptible).wait_in(caller_, link, guard);
}

void simulation::run(const std::function<void()>& body) {
  std::unique_ptr<runtime> handle(new runtime(*this));
  scheduler& pool = scheduler_of(*handle);
  std::exception_ptr error;
  handle->go({.name = "simulation"}, [&] {
    try {
      body();
    } catch (...) {
      error = std::current_exception();
    }
    pool.cancel_all();
  });
  await_end();

  const bool is_deadlock = pool.live_fibers() != 0;
  if (is_deadlock) {
    // Cancelling them would run their code in a state that it never expected, and one in a mutex can't be cancelled.
    pool.abandon();
    static_cast<void>(handle.release());  // NOLINT(bugprone-unused-return-value): its fibers refer to it.
  }
  if (error) std::rethrow_exception(error);
  if (is_deadlock) throw deadlock_error("weft: deadlock with seed " + std::to_string(seed_) + ": " + dump_text(pool));
}

void run_simulation(std::uint64_t seed, const std::function<void()>& body) { simulation(seed).run(body); }

void try_seeds(std::uint64_t first, std::uint64_t count, const std::function<void(std::uint64_t)>& attempt) {
  if (const std::optional<std::uint64_t> replayed = seed_from_environment()) first = *replayed, count = 1;
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    try {
      attempt(seed);
    } catch (...) {
      (message() << "the simulation failed with seed " << seed << ". WEFT_SEED=" << seed << " replays it.").log();
      throw;
    }
  }
}

std::uint64_t random_seed() { return std::random_device()(); }

}  // namespace weft::detail
