// What takes the place of a worker's own choices in weft::simulate. The primitives, the parking and the timers are the
// ones that ship; worker_simulated.cpp is the loop that asks this.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>
#include <weft/clock.hpp>
#include <weft/detail/wait_list.hpp>

#include "runtime/src/quick_random.hpp"
#include "runtime/src/settings.hpp"

namespace weft::detail {

class simulation {
 public:
  explicit simulation(std::uint64_t seed) noexcept;

  /// One worker, and nothing that goes by the real clock.
  static resolved_settings settings();

  /// Returns when every fiber has ended. Rethrows what `body` threw, or throws deadlock_error.
  void run(const std::function<void()>& body);

  // For the worker.

  /// Without memory for it, the process ends: any other way out would change the order.
  void add_ready(runnable& item) noexcept { ready_.push_back(&item); }
  /// Null if none is ready.
  runnable* pick() noexcept;
  /// How many calls that could wait the next turn gets past before it is made to yield.
  std::int32_t pick_budget() noexcept { return static_cast<std::int32_t>(luck_.below(budget_limit_)); }
  quick_random pick_luck() noexcept { return quick_random(luck_.next()); }
  /// Nothing is ready, and nothing will be.
  void end() noexcept;

  clock::time_point now{std::chrono::hours(1)};
  clock::duration waited_for_real{};  // since `now` last moved

 private:
  void await_end() noexcept;

  std::uint64_t seed_;
  quick_random luck_;
  std::size_t budget_limit_;
  std::vector<runnable*> ready_;

  spin_lock lock_;
  bool has_ended_ = false;
  wait_list caller_;
};

}  // namespace weft::detail
