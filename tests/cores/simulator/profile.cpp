#include <cstdio>
#include <map>
#include <numeric>
#include <vector>

#include "tests/cores/cores.hpp"
#include "tests/cores/simulator/cache_lines.hpp"
#include "tests/cores/simulator/machine.hpp"

namespace cores {
namespace {

std::vector<time_sheet> sheets_at_start;

// Workers are named weft-0, weft-1 and so on.
std::string kind_of(const core& which) {
  const std::string kind = which.name.substr(0, which.name.find_last_not_of("-0123456789") + 1);
  return kind == "weft" ? "workers" : kind;
}

double total_of(const time_sheet& sheet) { return std::reduce(sheet.begin(), sheet.end()).count(); }

}  // namespace

void begin_profile() {
  for (const core& each : all_cores) sheets_at_start.push_back(time_sheet_of(each));
  forget_transfers();
}

void print_profile() {
  std::map<std::string, std::pair<int, time_sheet>> kinds;
  sheets_at_start.resize(all_cores.size());
  for (const core& each : all_cores) {
    auto& [count, sum] = kinds[kind_of(each)];
    ++count;
    for (std::size_t on = 0; on < sum.size(); ++on)
      sum[on] += time_sheet_of(each)[on] - sheets_at_start[each.index][on];
  }
  std::printf("%-18s", "% of the time of");
  for (const char* title :
       {"work", "asleep", "spinning", "clocks", "atomics", "transfers", "calls", "sockets", "waking"})
    std::printf("%10s", title);
  for (const auto& [kind, threads] : kinds) {
    std::printf("\n%4d %-13s", threads.first, kind.c_str());
    for (const nanoseconds part : threads.second) std::printf("%10.1f", 100 * part.count() / total_of(threads.second));
  }
  std::puts("");
  print_transfers(total_of(kinds["workers"].second));
}

}  // namespace cores
