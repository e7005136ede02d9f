// The delays and failures that the stress test deals out.
#pragma once

#include <cstdint>
#include <string>

/// Each is one chance in so many. Zero means never.
struct mischief {
  std::uint32_t delay_odds = 0;
  std::uint32_t failure_odds = 0;
  std::uint64_t seed = 0;
};

void set_mischief(mischief from_now_on);

/// How often each kind of call has been made to fail.
std::string failures_so_far();
bool every_kind_has_failed();
