#include "tests/cores/simulator/cache_lines.hpp"

#include <link.h>

#include <algorithm>
#include <bitset>
#include <cstdio>
#include <map>
#include <memory_resource>
#include <unordered_map>
#include <vector>
#include <weft/detail/atomic.hpp>

#include "runtime/src/base/cpu.hpp"
#include "tests/cores/simulator/costs.hpp"
#include "tests/cores/simulator/machine.hpp"

namespace cores {
namespace {

struct line {
  nanoseconds busy_until{};
  std::size_t holder_count = 0;
  std::bitset<512> holders;  // by index, modulo the size
};

struct tally {
  nanoseconds waited{};
  long transfers = 0;

  void add(const tally& more) { waited += more.waited, transfers += more.transfers; }
};

using address = std::uintptr_t;

std::pmr::monotonic_buffer_resource memory;
std::pmr::unordered_map<address, line> lines(&memory);
std::pmr::map<std::pair<address, address>, tally> transfers(&memory);  // by line and place in the code
bool keeps_tally = false;

line& line_of(const void* object) {
  static constinit std::array<std::pair<address, line*>, 1 << 14>
      recent{};  // the map alone would take most of the time
  const address number = reinterpret_cast<address>(object) / weft::detail::cache_line;
  auto& slot = recent[number * 0x9E37'79B9'7F4A'7C15 >> 50];
  if (slot.first != number) slot = {number, &lines[number]};
  return *slot.second;
}

template <class Key>
auto costliest(const std::map<Key, tally>& all, std::size_t count) {
  std::vector<std::pair<Key, tally>> sorted(all.begin(), all.end());
  std::ranges::sort(sorted, std::greater(), [](const auto& each) { return each.second.waited; });
  sorted.resize(std::min(count, sorted.size()));
  return sorted;
}

}  // namespace

void touch(const void* object, access kind) noexcept {
  if (!running) return;
  line& touched = line_of(object);
  const std::size_t self = running->index % touched.holders.size();
  const bool writes = kind != access::load;
  const auto is_cached = [&] {
    return touched.holder_count == 0 || (touched.holders[self] && (!writes || touched.holder_count == 1));
  };

  // Every switch comes before the operation, which the caller makes at once when this returns.
  spend(activity::atomics, kind == access::locked ? cost::locked_access : cost::cached_access);
  if (!is_cached()) wait_for_lower_clocks();
  if (!is_cached()) {
    const nanoseconds wait = std::max(touched.busy_until - running->now, nanoseconds(0)) + cost::line_transfer;
    advance(activity::transfers, wait);
    touched.busy_until = running->now;
    if (keeps_tally)
      transfers[{reinterpret_cast<address>(&touched), reinterpret_cast<address>(__builtin_return_address(0))}].add(
          {wait, 1});
  }
  if (writes) touched.busy_until = running->now;
  if (writes && !is_cached()) touched.holders.reset(), touched.holder_count = 0;
  if (!touched.holders[self]) touched.holders.set(self), ++touched.holder_count;
}

void forget_transfers() {
  keeps_tally = true;
  transfers.clear();
}

// scaling.py turns each @offset into files and lines.
void print_transfers(double total_nanoseconds) {
  std::map<address, tally> by_line, by_place;
  for (const auto& [key, each] : transfers) by_line[key.first].add(each), by_place[key.second].add(each);
  const auto print = [&](const char* indent, const tally& each, address place) {
    std::printf("%s%6.2f%% %8ld transfers", indent, 100 * each.waited.count() / total_nanoseconds, each.transfers);
    place ? std::printf("  @%lx\n", place - 1 - _r_debug.r_map->l_addr) : std::printf(" of one line\n");
  };
  std::puts("\nThe code that waited longest for cache lines, in shares of the workers' time:");
  for (const auto& [place, each] : costliest(by_place, 12)) print("", each, place);
  std::puts("\nThe lines that were waited for longest:");
  for (const auto& [which, sum] : costliest(by_line, 5)) {
    print("", sum, 0);
    std::map<address, tally> places;
    for (const auto& [key, each] : transfers)
      if (key.first == which) places[key.second] = each;
    for (const auto& [place, each] : costliest(places, 4)) print("    ", each, place);
  }
}

}  // namespace cores
