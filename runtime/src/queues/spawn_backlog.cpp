#include "runtime/src/queues/spawn_backlog.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace weft::detail {

void spawn_backlog::push(runnable& job) {
  const std::lock_guard guard(lock_);
  jobs_.push_back(&job);
  ++burst_;
  size_.store(size_.load(relaxed) + 1, relaxed);
}

std::span<runnable*> spawn_backlog::take_newest(std::span<runnable*> out) noexcept {
  const std::lock_guard guard(lock_);
  const auto burst = static_cast<std::ptrdiff_t>(std::min(std::exchange(burst_, 0), jobs_.size()));
  std::reverse(jobs_.end() - burst, jobs_.end());
  out = out.first(std::min(out.size(), jobs_.size()));
  for (runnable*& job : out) {
    job = jobs_.back();
    jobs_.pop_back();
  }
  size_.store(jobs_.size(), relaxed);
  return out;
}

std::span<runnable*> spawn_backlog::take_oldest(std::span<runnable*> out) noexcept {
  const std::lock_guard guard(lock_);
  out = out.first(std::min(out.size(), (jobs_.size() + 1) / 2));
  for (runnable*& job : out) {
    job = jobs_.front();
    jobs_.pop_front();
  }
  size_.store(jobs_.size(), relaxed);
  return out;
}

}  // namespace weft::detail
