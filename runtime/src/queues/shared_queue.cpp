#include "runtime/src/queues/shared_queue.hpp"

#include <pthread.h>

#include "runtime/src/base/quick_random.hpp"
#include "runtime/src/base/sanitizers.hpp"

#if defined(WEFT_TSAN) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif
#include <concurrentqueue.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace weft::detail {

// A type of our own, so that nothing here is merged with a program's other version of concurrentqueue.
struct queue_traits : moodycamel::ConcurrentQueueDefaultTraits {};

#if defined(WEFT_TSAN)
// concurrentqueue hands over data by fences, which TSan can't follow. A lock spares users a suppression file.
using sanitizer_lock = spin_lock;
#else
struct sanitizer_lock {
  void lock() noexcept {}
  void unlock() noexcept {}
};
#endif

struct shared_queue::state {
  // Left to itself, concurrentqueue keeps a producer for every thread that has ever pushed. So threads share a few.
  struct alignas(cache_line) lane {
    spin_lock lock;
    std::optional<moodycamel::ProducerToken> token;
  };

  bool enqueue(runnable& item) noexcept {
    lane& own = lanes[quick_random(pthread_self()).below(lanes.size())];
    const std::lock_guard guard(own.lock);
    if (!own.token || !own.token->valid()) own.token.emplace(items);
    return own.token->valid() && items.enqueue(*own.token, &item);
  }

  moodycamel::ConcurrentQueue<runnable*, queue_traits> items;
  std::array<lane, 32> lanes;
  // A token makes a consumer rotate among the producers. Without one, a busy producer can starve a quiet one.
  std::vector<moodycamel::ConsumerToken> tokens;
  sanitizer_lock lock;
};

shared_queue::shared_queue(std::size_t consumers) : state_(std::make_unique<state>()) {
  state_->tokens.reserve(consumers);
  while (state_->tokens.size() < consumers) state_->tokens.emplace_back(state_->items);
}

shared_queue::~shared_queue() = default;

// Not inlined: a compiler may keep the answer of pthread_self() across a switch.
[[gnu::noinline]] void shared_queue::push(runnable& item) noexcept {
  {
    const std::lock_guard guard(state_->lock);
    if (!state_->enqueue(item)) when_out_of_memory_.push(item);
  }
  count_.fetch_add(1, release);
}

runnable_list shared_queue::take(std::size_t consumer) noexcept {
  // Acquire: pairs with the release in push(), so that the items which were counted can be found.
  const std::ptrdiff_t queued = count_.load(acquire);
  if (queued <= 0) return {};
  std::array<runnable*, 64> batch;
  const std::size_t share = std::min(static_cast<std::size_t>(queued) / state_->tokens.size() + 1, batch.size());
  runnable_list taken = when_out_of_memory_.take(share);
  const std::lock_guard guard(state_->lock);
  const std::size_t count = state_->items.try_dequeue_bulk(state_->tokens[consumer], batch.begin(), share);
  for (runnable* item : std::span(batch).first(count)) taken.push(*item);
  count_.fetch_sub(static_cast<std::ptrdiff_t>(taken.size()), relaxed);
  return taken;
}

}  // namespace weft::detail
