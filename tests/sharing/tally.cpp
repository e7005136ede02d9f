#include "tests/sharing/tally.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <mutex>
#include <unordered_map>

#include "runtime/src/scheduler/scheduler.hpp"

namespace {

struct line {
  std::bitset<1024> up_to_date;  // the workers that have touched it since a worker last wrote it
  std::uint64_t transfers = 0;
};

std::atomic<bool> is_counting = false;
std::atomic<const weft::detail::watcher_alarm*> alarm_of_runtime = nullptr;
std::mutex lines_lock;
std::unordered_map<std::uintptr_t, line> lines;

// The watcher reads its alarm between two looks, where it holds no lock.
void hold_if_watcher(const void* address) noexcept {
  const auto* alarm = alarm_of_runtime.load();
  if (address >= alarm && address < alarm + 1) is_counting.wait(true);
}

}  // namespace

void after_atomic_operation(const void* address, bool was_write) noexcept {
  if (!is_counting) return;
  const weft::detail::dispatcher* here = weft::detail::current_dispatcher();
  if (!here) return hold_if_watcher(address);
  {
    const std::lock_guard guard(lines_lock);
    line& touched = lines[reinterpret_cast<std::uintptr_t>(address) / weft::detail::cache_line];
    const bool was_written = touched.up_to_date.any();
    if (was_written && !touched.up_to_date[here->index()]) ++touched.transfers;
    if (was_write) touched.up_to_date.reset();
    if (was_write || was_written) touched.up_to_date.set(here->index());
  }
  if (was_write) sched_yield();
}

void start_tally() {
  const std::lock_guard guard(lines_lock);
  lines.clear();
  alarm_of_runtime = &weft::detail::current_scheduler().shared().alarm;
  is_counting = true;
}

line_transfers stop_tally() {
  is_counting = false;
  is_counting.notify_all();
  const std::lock_guard guard(lines_lock);
  line_transfers sum;
  for (const auto& [address, each] : lines)
    sum = {sum.all + each.transfers, std::max(sum.of_busiest_line, each.transfers)};
  return sum;
}
