#include "runtime/src/stacks/stack_allocator.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>

#include "runtime/src/base/system_call.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t least_guard = 64 << 10;
constexpr std::size_t fewest_slots = 4;
constexpr std::size_t most_slots = 256;
constexpr std::size_t largest_slab = 256 << 20;

// A stride of an odd number of pages spreads the stacks' tops over the sets of the TLB.
std::size_t guard_size_for(std::size_t stack_size) noexcept {
  return (stack_size + least_guard) / page_size() % 2 == 1 ? least_guard : least_guard + page_size();
}

void unmap(const guard_layout& layout) noexcept { munmap(layout.first, layout.count * layout.stride); }

struct mapping {
  void* base = nullptr;
  bool is_to_be_locked = false;
};

// After mlockall, the kernel fills a writable mapping at once. So this one starts with no access, and is unlocked.
mapping map_untouched(std::size_t size) noexcept {
  void* base = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (base == MAP_FAILED) return {};
  const bool is_locked = system_call(SYS_madvise, base, size, MADV_DONTNEED) == -EINVAL;
  if (is_locked) system_call(SYS_munlock, base, size);
  if (system_call(SYS_mprotect, base, size, PROT_READ | PROT_WRITE) == 0) return {base, is_locked};
  munmap(base, size);
  return {};
}

stack take_slot(stack_slab& slab) noexcept {
  const std::size_t slot = slab.free_slots.back();
  slab.free_slots.pop_back();
  const auto [first, guard, stride, count] = slab.layout;
  return {.top = first + (slot + 1) * stride,
          .bottom = first + slot * stride + guard,
          .fence = first + std::min(slot, slab.guards.count - 1) * stride,
          .slab = &slab};
}

}  // namespace

stack_slab* stack_allocator::map_slab(std::size_t size, std::size_t wanted) const {
  const std::size_t guard = guard_size_for(size);
  const std::size_t stride = guard + size;
  std::size_t count = std::clamp<std::size_t>(largest_slab / stride, 1, wanted);
  auto slab = std::make_unique<stack_slab>();
  slab->free_slots.reserve(count);

  mapping fresh;
  while (!(fresh = map_untouched(count * stride)).base)
    if ((count /= 2) == 0) return nullptr;
  // One huge page would make every stack that it covers resident.
  system_call(SYS_madvise, fresh.base, count * stride, MADV_NOHUGEPAGE);

  slab->layout = {static_cast<std::byte*>(fresh.base), guard, stride, count};
  slab->guards = install_guards(kind_, slab->layout);
  if (slab->guards.count == 0) {
    unmap(slab->layout);
    return nullptr;
  }
  // The pages that are touched stay in memory, as the program has asked.
  if (fresh.is_to_be_locked) system_call(SYS_mlock2, fresh.base, count * stride, MLOCK_ONFAULT);
  while (count > 0) slab->free_slots.push_back(static_cast<std::uint16_t>(--count));
  return slab.release();
}

std::optional<stack> stack_allocator::acquire(std::size_t size) noexcept try {
  std::unique_lock guard(lock_);
  size_class& sized = classes_[size];
  if (sized.with_room.empty()) {
    // Each slab doubles the class, so that a small program maps little.
    const std::size_t wanted = std::clamp(sized.slots, fewest_slots, most_slots);
    guard.unlock();
    stack_slab* fresh = map_slab(size, wanted);
    if (!fresh) return std::nullopt;
    guard.lock();
    sized.slots += fresh->layout.count;
    // In front, so that it is used at once: only the release of its last stack unmaps a slab.
    sized.with_room.push_front(*fresh);
  }
  stack_slab& slab = *sized.with_room.front();
  const stack taken = take_slot(slab);
  if (slab.free_slots.empty()) sized.with_room.erase(slab);
  return taken;
} catch (const std::bad_alloc&) {
  return std::nullopt;
}

void stack_allocator::release(const stack& unused) noexcept {
  constexpr int madv_dontneed_locked = 24;  // Linux 5.18; older headers lack the name
  if (system_call(SYS_madvise, unused.bottom, unused.size(), MADV_DONTNEED) == -EINVAL)
    system_call(SYS_madvise, unused.bottom, unused.size(), madv_dontneed_locked);
  stack_slab& slab = *unused.slab;
  const auto slot = static_cast<std::size_t>(unused.bottom - slab.layout.first) / slab.layout.stride;

  std::unique_lock guard(lock_);
  size_class& sized = classes_.find(unused.size())->second;
  if (slab.free_slots.empty()) sized.with_room.push_back(slab);
  slab.free_slots.push_back(static_cast<std::uint16_t>(slot));
  if (slab.free_slots.size() < slab.layout.count) return;
  sized.with_room.erase(slab);
  sized.slots -= slab.layout.count;
  guard.unlock();

  unmap(slab.layout);
  forget_guards(slab.guards);
  delete &slab;
}

}  // namespace weft::detail
