#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace weft::detail {

/// For the few conditions of which the kernel sends no event, so that the only way to find out is to ask again.
class retry_delay {
 public:
  explicit retry_delay(std::chrono::milliseconds longest = std::chrono::milliseconds(50)) noexcept
      : longest_(longest) {}

  std::chrono::milliseconds next() noexcept { return std::exchange(delay_, std::min(2 * delay_, longest_)); }

 private:
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds delay_{1};
};

}  // namespace weft::detail
