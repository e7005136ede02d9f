// Each runner has a stretch of indices, and works through it in short steps. One that has none takes the back half of
// the longest. A runner that finds work queues two more, which start when workers have time, so a busy runtime splits
// little.
#include <algorithm>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/deadline.hpp>
#include <weft/error_group.hpp>
#include <weft/parallel_for.hpp>
#include <weft/this_fiber.hpp>

#include "runtime/src/base/cpu.hpp"

namespace weft::detail {
namespace {

class parallel_loop {
 public:
  using body = result<void> (*)(void*, std::size_t, std::size_t);

  parallel_loop(std::size_t count, body some, void* context)
      : count_(count),
        some_(some),
        context_(context),
        stretches_(std::clamp<std::size_t>(count, 1, current_runtime().settings().workers.value_or(1))) {
    stretches_[0].end = count;
  }

  result<void> run() {
    start(0);
    const result<void> outcome = runners_.wait();
    std::size_t done = 0, left = 0;
    for (stretch& each : stretches_) done += each.done, left += each.size();
    if (done == count_) return {};
    if (outcome.error() != std::errc::operation_canceled || done + left != count_) return outcome;
    // No call has failed. If it was the end of the runtime that cancelled the runners, a shielded caller goes on alone.
    for (stretch& each : stretches_)
      if (const result<void> worked = work_through(each); !worked) return worked;
    return {};
  }

 private:
  // Nothing splits or interrupts a step, so it is short in time, and in calls too, since they may suddenly get slower.
  static constexpr std::chrono::microseconds step_time{5};
  static constexpr std::size_t longest_step = 512;

  struct alignas(cache_line) stretch {
    std::size_t size() noexcept {
      const std::lock_guard guard(lock);
      return end - begin;
    }
    std::pair<std::size_t, std::size_t> take_front(std::size_t most) noexcept {
      const std::lock_guard guard(lock);
      const std::size_t first =
          std::exchange(begin, begin + std::min({most, end - begin, std::max<std::size_t>((end - begin) / 8, 1)}));
      return {first, begin};
    }
    std::pair<std::size_t, std::size_t> take_back_half() noexcept {
      const std::lock_guard guard(lock);
      const std::size_t last = std::exchange(end, begin + (end - begin) / 2);
      return {end, last};
    }

    spin_lock lock;
    std::size_t begin = 0, end = 0;
    std::size_t done = 0;  // only its runner counts
  };

  void start(std::size_t index) {
    if (index < stretches_.size()) runners_.go([this, index] { return work(index); });
  }

  result<void> work(std::size_t index) {
    stretch& own = stretches_[index];
    if (index != 0 && !refill(own)) return {};
    start(2 * index + 1), start(2 * index + 2);
    do
      if (const result<void> outcome = work_through(own); !outcome) return outcome;
    while (refill(own));
    return {};
  }

  result<void> work_through(stretch& own) {
    clock::time_point before = clock::now();
    for (std::size_t step = 1;;) {
      if (const result<void> may_go_on = this_fiber::checkpoint(); !may_go_on) return may_go_on;
      const auto [begin, end] = own.take_front(step);
      if (begin == end) return {};
      if (const result<void> outcome = some_(context_, begin, end); !outcome) return outcome;
      own.done += end - begin;
      const clock::time_point now = clock::now();
      const clock::duration took = now - std::exchange(before, now);
      if (took < step_time) step = std::min(2 * step, longest_step);
      if (took > 2 * step_time) step = std::max<std::size_t>(step / static_cast<std::size_t>(took / step_time), 1);
    }
  }

  // One at a time, or a runner could miss a stretch that is changing hands, and end although there is work.
  bool refill(stretch& own) noexcept {
    const std::lock_guard alone(splitting_);
    while (std::ranges::any_of(stretches_, &stretch::size)) {
      stretch& longest = *std::ranges::max_element(stretches_, {}, &stretch::size);
      if (const auto [begin, end] = longest.take_back_half(); begin != end) {
        const std::lock_guard guard(own.lock);
        own.begin = begin, own.end = end;
        return true;
      }
    }
    return false;
  }

  const std::size_t count_;
  const body some_;
  void* const context_;
  std::vector<stretch> stretches_;
  spin_lock splitting_;
  error_group runners_;
};

}  // namespace

result<void> run_in_parallel(std::size_t count, result<void> (*some)(void*, std::size_t, std::size_t), void* context) {
  // Runners start runners. The scope of an inherited deadline may end meanwhile, but that of this one can't.
  std::optional<deadline> keeps_callers_deadline;
  if (this_fiber::time_left()) keeps_callers_deadline.emplace(never);
  return parallel_loop(count, some, context).run();
}

void refuse_negative_count(std::intmax_t count) {
  throw std::invalid_argument("weft: parallel_for can't count to " + std::to_string(count) + ": expected 0 or more");
}

}  // namespace weft::detail
