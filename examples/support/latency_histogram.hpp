#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>

/// Counts times from any thread, in fixed memory. Each power of two has 64 buckets, so an answer is within 2%.
class latency_histogram {
 public:
  void add(std::chrono::nanoseconds time) {
    const auto ticks = static_cast<std::uint64_t>(time.count());
    const int shift = std::max(static_cast<int>(std::bit_width(ticks / per_doubling)) - 1, 0);
    buckets_[shift * per_doubling + (ticks >> shift)].fetch_add(1, std::memory_order_relaxed);
  }

  std::uint64_t count() const {
    std::uint64_t total = 0;
    for (const auto& bucket : buckets_) total += bucket.load(std::memory_order_relaxed);
    return total;
  }

  /// The time that `percent` of the samples didn't exceed.
  std::chrono::nanoseconds percentile(double percent) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(static_cast<double>(count()) * percent / 100));
    std::size_t index = 0;
    for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++index];
    const std::size_t shift = std::max<std::size_t>(index / per_doubling, 1) - 1;
    return std::chrono::nanoseconds(((index - shift * per_doubling + 1) << shift) - 1);
  }

 private:
  static constexpr std::uint64_t per_doubling = 64;

  std::array<std::atomic<std::uint64_t>, 64 * per_doubling> buckets_{};
};
