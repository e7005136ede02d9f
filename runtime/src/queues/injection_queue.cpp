// No job is left without its bit in `non_empty_`, because both sides write, fence, and then read what the other wrote:
//
//   push()                                  a take() that has claimed the last job
//     counts the job, and fences              clears the bit, and fences
//     sets the bit if it is clear             looks again, and sets it if there is a job after all
#include "runtime/src/queues/injection_queue.hpp"

#include "runtime/src/base/quick_random.hpp"
#include "runtime/src/base/sanitizers.hpp"

#pragma GCC diagnostic push
#if defined(WEFT_TSAN) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif
#include <concurrentqueue.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>
#include <span>

namespace weft::detail {

// Traits of weft's own also keep the linker from merging this code with a program's other version of the library.
struct injection_traits : moodycamel::ConcurrentQueueDefaultTraits {
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;  // NOLINT(readability-identifier-naming)

  // The parentheses keep a macro of the same name away, such as a model checker's.
  static void*(malloc)(std::size_t size) noexcept { return ::operator new(size, std::nothrow); }
  static void(free)(void* block) noexcept { ::operator delete(block); }
};

struct injection_queue::storage {
  moodycamel::ConcurrentQueue<runnable*, injection_traits> queue{0};
  moodycamel::ProducerToken token{queue};
};

injection_queue::injection_queue() noexcept = default;
injection_queue::~injection_queue() = default;

bool injection_queue::push(runnable& job, const void* caller) noexcept {
  const std::size_t index = job.priority * producers_per_priority + quick_random(caller).below(producers_per_priority);
  producer& own = producers_[index];
  {
    const std::lock_guard guard(own.lock);
    if (!own.jobs || !own.jobs->token.valid()) own.jobs.reset(new (std::nothrow) storage);
    if (!own.jobs || !own.jobs->token.valid() || !own.jobs->queue.enqueue(own.jobs->token, &job)) return false;
    own.pushed.store(own.pushed.load(relaxed) + 1, release);  // pairs with the acquire in take()
  }
  full_fence();
  const std::uint64_t bit = 1ULL << index;
  if ((non_empty_.load(relaxed) & bit) == 0) non_empty_.fetch_or(bit, release);
  return true;
}

runnable_list injection_queue::take(std::size_t priority, std::size_t most, std::size_t& cursor) noexcept {
  const std::uint64_t candidates = non_empty_of(priority), later = candidates & ~1ULL << cursor;
  if (candidates == 0 || most == 0) return {};
  cursor = static_cast<std::size_t>(std::countr_zero(later != 0 ? later : candidates));
  const std::size_t index = priority * producers_per_priority + cursor;
  producer& from = producers_[index];

  // Acquire and release on `claimed`: whoever sees a claim also sees the pushes that it was made from.
  std::uint32_t first = from.claimed.load(acquire), queued = 0, count = 0;
  do {
    queued = from.pushed.load(acquire) - first;
    count = static_cast<std::uint32_t>(std::min<std::size_t>(most, queued));
  } while (count != 0 && !from.claimed.compare_exchange_weak(first, first + count, acq_rel, acquire));
  if (count == queued) {
    non_empty_.fetch_and(~(1ULL << index), acq_rel);
    full_fence();
    if (from.pushed.load(relaxed) != first + count) non_empty_.fetch_or(1ULL << index, release);
  }
  if (count == 0) return {};

#ifdef WEFT_TSAN  // concurrentqueue reuses its blocks by fences, which TSan can't follow
  const std::lock_guard guard(from.lock);
#endif
  runnable_list taken;
  for (std::array<runnable*, injection_traits::BLOCK_SIZE> block; taken.size() < count;) {
    const std::size_t wanted = std::min(block.size(), count - taken.size());
    const std::size_t got = from.jobs->queue.try_dequeue_bulk_from_producer(from.jobs->token, block.begin(), wanted);
    for (runnable* job : std::span(block).first(got)) taken.push(*job);
  }
  from.dequeued.fetch_add(count, release);  // pairs with the acquire in shrink()
  return taken;
}

std::size_t injection_queue::size(std::size_t priority) const noexcept {
  std::size_t sum = 0;
  for (std::uint64_t left = non_empty_of(priority); left != 0; left &= left - 1) {
    const producer& one =
        producers_[priority * producers_per_priority + static_cast<std::size_t>(std::countr_zero(left))];
    const std::uint32_t claimed = one.claimed.load(acquire);
    sum += one.pushed.load(relaxed) - claimed;
  }
  return sum;
}

std::uint32_t injection_queue::departures(std::size_t priority) const noexcept {
  std::uint32_t sum = 0;
  for (const producer& each : std::span(producers_).subspan(priority * producers_per_priority, producers_per_priority))
    sum += each.claimed.load(relaxed);
  return sum;
}

void injection_queue::shrink() noexcept {
  for (producer& each : producers_) {
    std::unique_ptr<storage> unused;
    const std::lock_guard guard(each.lock);
    if (each.dequeued.load(acquire) == each.pushed.load(relaxed)) unused.swap(each.jobs);
  }
}

}  // namespace weft::detail
