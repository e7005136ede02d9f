#include "runtime/src/api/generator_stacks.hpp"

#include <sys/mman.h>

#include <memory>
#include <mutex>
#include <system_error>

#include "runtime/src/base/fork_lock.hpp"
#include "runtime/src/base/system_call.hpp"
#include "runtime/src/dispatch/dispatcher.hpp"
#include "runtime/src/settings/default_stack_size.hpp"

namespace weft::detail {

namespace {

constinit spin_lock warm_stacks_lock;
// It is held over system calls. It also stands in for the guards of statics, which a fork could leave taken.
constinit std::mutex cold_stacks_lock;

[[gnu::constructor]] void protect_generator_stacks_from_forks() noexcept {
  hold_across_forks<warm_stacks_lock>();
  hold_across_forks<cold_stacks_lock>();
}

// Acquire and release: whoever finds it made sees it whole.
template <class T>
T& made_once(atomic<T*>& slot, auto make) {
  if (T* made = slot.load(acquire)) return *made;
  const std::lock_guard guard(cold_stacks_lock);
  if (!slot.load(relaxed)) slot.store(new T(make()), release);
  return *slot.load(relaxed);
}

// Nothing sweeps the warm stacks, so they must not hold much. It fails for pages that mlockall has locked.
bool drop_deep_pages(const stack& unused) noexcept {
  constexpr std::size_t most_kept = 1 << 20;
  return unused.size() <= most_kept ||
         system_call(SYS_madvise, unused.bottom, unused.size() - most_kept, MADV_DONTNEED) == 0;
}

}  // namespace

const resolved_settings& generator_stacks::settings_in_force() {
  if (const shared_state* own = runtime_of(current_fiber())) return own->settings();
  static constinit atomic<resolved_settings*> from_environment{nullptr};
  return made_once(from_environment, [] { return resolve_settings({.workers = 1}); });
}

generator_stacks& generator_stacks::with(guard_kind guard) {
  static constinit atomic<generator_stacks*> by_madvise{nullptr}, by_mprotect{nullptr};
  return made_once(guard == guard_kind::madvise ? by_madvise : by_mprotect, [=] { return generator_stacks(guard); });
}

stack generator_stacks::take(std::size_t size) {
  {
    const std::lock_guard guard(warm_stacks_lock);
    for (std::size_t index = warm_count_; index-- > 0;) {
      if (warm_[index].size() != size) continue;
      std::swap(warm_[index], warm_[--warm_count_]);
      return warm_[warm_count_];
    }
  }
  const std::lock_guard guard(cold_stacks_lock);
  if (const std::optional<stack> fresh = cold_.acquire(size)) return *fresh;
  throw std::system_error(
      std::make_error_code(std::errc::not_enough_memory),
      "weft: no address space for a generator's stack (RLIMIT_AS, RLIMIT_DATA or vm.max_map_count)");
}

void generator_stacks::give_back(const stack& unused) noexcept {
  const bool may_stay_warm = unused.size() <= largest_default_stack && drop_deep_pages(unused);
  std::unique_lock guard(warm_stacks_lock);
  if (warm_count_ < warm_.size() && may_stay_warm) {
    warm_[warm_count_++] = unused;
    return;
  }
  guard.unlock();
  const std::lock_guard cold_guard(cold_stacks_lock);
  cold_.release(unused);
}

}  // namespace weft::detail
