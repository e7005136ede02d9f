#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <weft/clock.hpp>

#include "runtime/src/fiber/fiber_allocator.hpp"

namespace weft::detail {

/// One worker's idle fibers. Starting and ending a fiber touches nothing that another worker does.
class fiber_cache {
 public:
  fiber_cache(fiber_allocator& allocator, std::size_t stack_size, std::size_t keep_warm) noexcept
      : allocator_(allocator), stack_size_(stack_size), keep_warm_(keep_warm) {}

  /// Whether `work` can run on the stack of `ended`.
  bool suits(const fiber& ended, const job& work) const noexcept {
    return ended.machine.memory.size() == stack_size_of(work);
  }

  /// Null unless it needs no lock and no system call.
  fiber* take_quickly(const job& work) noexcept {
    return (work.stack_kib == 0 ? default_size_ : list_for(stack_size_of(work))).pop();
  }

  /// Null if no stack can be had.
  fiber* take(const job& work) noexcept {
    if (fiber* warm = take_quickly(work)) return warm;
    const std::size_t size = stack_size_of(work);
    idle_fiber_list& into = list_for(size);
    return allocator_.take(size, std::max<std::size_t>(fitting(batch, size), 1), into) ? into.pop() : nullptr;
  }

  /// The fiber may still be running: nothing here is looked at before it has switched away.
  void put(fiber& ended) noexcept { list_for(ended.machine.memory.size()).push(ended); }

  /// For a busy worker, which keeps some slack so that it doesn't trade the same stacks back and forth.
  void shed_surplus() noexcept {
    if (default_size_.size() > keep_warm_ + 4 * batch) give(default_size_, keep_warm_ + 2 * batch);
    shed_other_sizes(keep_warm_ + 2 * batch);
  }
  void shed_for_sleep() noexcept { shed_to(keep_warm_); }
  void shed_all() noexcept { shed_to(0); }

  /// One worker at a time sweeps the allocator's idle fibers: the one that made it necessary.
  clock::time_point next_sweep() const noexcept { return next_sweep_; }
  void sweep_if_due(clock::time_point now) noexcept {
    if (next_sweep_ <= now) next_sweep_ = allocator_.sweep(now);
  }

  /// For a worker whose thread ends. Returns whether it swept; the next worker that falls asleep then takes over.
  bool give_up_sweeping() noexcept {
    if (std::exchange(next_sweep_, never) == never) return false;
    allocator_.stop_sweeping();
    return true;
  }

 private:
  static constexpr std::size_t batch = 16;

  struct other_size {
    std::size_t size = 0;
    idle_fiber_list fibers;
  };

  std::size_t stack_size_of(const job& work) const noexcept {
    return work.stack_kib == 0 ? stack_size_ : std::size_t{work.stack_kib} << 10;
  }

  // A warm stack keeps the pages that were touched, so of larger ones there are fewer.
  std::size_t fitting(std::size_t count, std::size_t size) const noexcept {
    return std::min(count, count * stack_size_ / size);
  }

  idle_fiber_list& list_for(std::size_t size) noexcept {
    return size == stack_size_ ? default_size_ : list_for_other(size);
  }
  [[gnu::noinline]] idle_fiber_list& list_for_other(std::size_t size) noexcept {
    auto* found = std::ranges::find(other_sizes_, size, &other_size::size);
    if (found != other_sizes_.end()) return found->fibers;
    found = std::ranges::min_element(other_sizes_, {}, [](const other_size& each) { return each.fibers.size(); });
    while (fiber* idle = found->fibers.pop()) unwanted_.push(*idle);
    found->size = size;
    return found->fibers;
  }

  void give(idle_fiber_list& from, std::size_t keep) noexcept {
    if (allocator_.give(from, keep)) next_sweep_ = {};
  }
  void shed_other_sizes(std::size_t keep) noexcept {
    if (unwanted_.size() > 0) give(unwanted_, 0);
    for (auto& [size, fibers] : other_sizes_)
      if (fibers.size() > 0 && fibers.size() > fitting(keep, size)) give(fibers, fitting(keep, size));
  }
  void shed_to(std::size_t keep) noexcept {
    shed_other_sizes(keep);
    if (default_size_.size() > keep || allocator_.lacks_sweeper()) give(default_size_, keep);
  }

  idle_fiber_list default_size_;
  fiber_allocator& allocator_;
  std::size_t stack_size_;
  std::size_t keep_warm_;
  clock::time_point next_sweep_ = never;
  std::array<other_size, 4> other_sizes_{};
  idle_fiber_list unwanted_;  // of sizes that have lost their place among those
};

}  // namespace weft::detail
