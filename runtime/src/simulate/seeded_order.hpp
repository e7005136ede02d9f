#pragma once

#include <cstdint>
#include <utility>
#include <vector>
#include <weft/detail/runnable.hpp>

#include "runtime/src/base/quick_random.hpp"

namespace weft::detail {

/// Every choice that a simulation makes, drawn from its seed.
class seeded_order {
 public:
  /// Some faults need a switch at one call, and others need a fiber to get past many. So seeds differ in how often they
  /// switch: at every call, or within 2, 4, 8 or 16.
  explicit seeded_order(std::uint64_t seed) noexcept
      : random_(quick_random(seed).next()), budget_limit_(std::size_t{1} << random_.below(5)) {}

  /// Without memory for it, the process ends: any other way out would change the order.
  void add_ready(runnable& item) noexcept { ready_.push_back(&item); }
  /// Null if none is ready.
  runnable* pick() noexcept {
    if (ready_.empty()) return nullptr;
    runnable* picked = std::exchange(ready_[random_.below(ready_.size())], ready_.back());
    ready_.pop_back();
    return picked;
  }
  /// How many calls that could wait the next turn gets past before it is made to yield.
  std::int32_t pick_budget() noexcept { return static_cast<std::int32_t>(random_.below(budget_limit_)); }
  /// What the next turn's selects draw from.
  quick_random pick_random() noexcept { return quick_random(random_.next()); }

 private:
  quick_random random_;
  std::size_t budget_limit_;
  std::vector<runnable*> ready_;
};

}  // namespace weft::detail
