#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <weft/detail/atomic.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spin_lock.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {

/// The jobs that threads outside a runtime have spawned, until a worker takes them. For any thread.
///
/// They wait in moodycamel's concurrentqueue. Left to itself, that keeps a producer for every thread that has ever
/// pushed, so the callers share a fixed set of producers instead. One caller's jobs of one priority keep their order.
class injection_queue {
 public:
  injection_queue() noexcept;
  ~injection_queue();

  /// `caller` is any address that stays the same for that thread or fiber. Fails for want of memory.
  [[nodiscard]] bool push(runnable& job, const void* caller) noexcept;
  /// Takes up to `most` from the producer after `cursor` that has any, and moves the cursor there. Others may find the
  /// queue empty meanwhile although it isn't, so the caller must see to it that a worker comes for what is left.
  runnable_list take(std::size_t priority, std::size_t most, std::size_t& cursor) noexcept;

  bool empty() const noexcept { return non_empty_.load(relaxed) == 0; }
  bool has(std::size_t priority) const noexcept { return non_empty_of(priority) != 0; }
  std::size_t size(std::size_t priority) const noexcept;
  /// How many have ever left. It wraps round.
  std::uint32_t departures(std::size_t priority) const noexcept;
  /// A concurrentqueue keeps the memory of its longest backlog, so this destroys those that are empty.
  void shrink() noexcept;

 private:
  static constexpr std::size_t producers_per_priority = 64 / priority_count;  // each has a bit in `non_empty_`

  struct storage;
  // A worker claims jobs before it dequeues them. So it never touches a `storage` that has none for it.
  struct producer {
    alignas(cache_line) spin_lock lock;
    std::unique_ptr<storage> jobs;
    atomic<std::uint32_t> pushed{0};
    alignas(cache_line) atomic<std::uint32_t> claimed{0};
    atomic<std::uint32_t> dequeued{0};
  };

  std::uint64_t non_empty_of(std::size_t priority) const noexcept {
    return non_empty_.load(relaxed) >> priority * producers_per_priority & ((1ULL << producers_per_priority) - 1);
  }

  alignas(cache_line) atomic<std::uint64_t> non_empty_{0};
  std::array<producer, priority_count * producers_per_priority> producers_;
};

}  // namespace weft::detail
