#pragma once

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
  fiber* take_quickly(const job& work) noexcept { return work.stack_kib == 0 ? default_size_.pop() : nullptr; }

  /// Null if no stack can be had.
  fiber* take(const job& work) noexcept {
    if (fiber* warm = take_quickly(work)) return warm;
    const std::size_t size = stack_size_of(work);
    idle_fiber_list& into = size == stack_size_ ? default_size_ : other_sizes_;
    return allocator_.take(size, size == stack_size_ ? batch : 1, into) ? into.pop() : nullptr;
  }

  /// The fiber may still be running: nothing here is looked at before it has switched away.
  void put(fiber& ended) noexcept {
    (ended.machine.memory.size() == stack_size_ ? default_size_ : other_sizes_).push(ended);
  }

  /// For a busy worker, which keeps some slack so that it doesn't trade the same stacks back and forth.
  void shed_surplus() noexcept {
    if (other_sizes_.size() > 0 || default_size_.size() > keep_warm_ + 4 * batch) shed_to(keep_warm_ + 2 * batch);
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

  std::size_t stack_size_of(const job& work) const noexcept {
    return work.stack_kib == 0 ? stack_size_ : std::size_t{work.stack_kib} << 10;
  }

  void shed_to(std::size_t keep) noexcept {
    if (other_sizes_.size() > 0 && allocator_.give(other_sizes_, 0)) next_sweep_ = {};
    if ((default_size_.size() > keep || allocator_.lacks_sweeper()) && allocator_.give(default_size_, keep))
      next_sweep_ = {};
  }

  idle_fiber_list default_size_;
  idle_fiber_list other_sizes_;  // with another size of stack than the runtime's
  fiber_allocator& allocator_;
  std::size_t stack_size_;
  std::size_t keep_warm_;
  clock::time_point next_sweep_ = never;
};

}  // namespace weft::detail
