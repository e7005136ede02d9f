#include "runtime/src/api/generator_stacks.hpp"

#include <memory>
#include <mutex>
#include <system_error>

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

const resolved_settings& generator_stacks::settings_in_force() {
  if (const crew* own = crew_of(current_fiber())) return own->settings();
  static const auto* const from_environment =
      std::make_unique<resolved_settings>(resolve_settings({.workers = 1})).release();
  return *from_environment;
}

generator_stacks& generator_stacks::with(guard_kind guard) {
  static auto* const by_madvise = new generator_stacks(guard_kind::madvise);
  static auto* const by_mprotect = new generator_stacks(guard_kind::mprotect);
  return guard == guard_kind::madvise ? *by_madvise : *by_mprotect;
}

stack generator_stacks::take(std::size_t size) {
  {
    const std::lock_guard guard(lock_);
    for (std::size_t index = warm_count_; index-- > 0;) {
      if (warm_[index].size() != size) continue;
      std::swap(warm_[index], warm_[--warm_count_]);
      return warm_[warm_count_];
    }
  }
  if (const std::optional<stack> fresh = cold_.acquire(size)) return *fresh;
  throw std::system_error(std::make_error_code(std::errc::not_enough_memory),
                          "weft: no address space for a generator's stack (RLIMIT_AS or vm.max_map_count)");
}

void generator_stacks::give_back(const stack& unused) noexcept {
  constexpr std::size_t largest_kept_warm = 1 << 20;  // nothing sweeps these, so they must not hold much
  std::unique_lock guard(lock_);
  if (warm_count_ < warm_.size() && unused.size() <= largest_kept_warm) {
    warm_[warm_count_++] = unused;
    return;
  }
  guard.unlock();
  cold_.release(unused);
}

}  // namespace weft::detail
