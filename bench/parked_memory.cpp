// Prints what a parked fiber costs in resident memory and in page tables. It is built with the hook and without.
#include <cstdio>
#include <fstream>
#include <string>
#include <weft/weft.hpp>

namespace {

double status_kib(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;)
    if (word == field) status >> kib;
  return kib;
}

}  // namespace

int main() {
  constexpr int count = 100'000;
  weft::runtime pool({.workers = 2});
  weft::wait_group started(count), released(1);
  weft::task_group all(pool);
  const double resident = status_kib("VmRSS:"), tables = status_kib("VmPTE:");
  for (int i = 0; i < count; ++i) all.go([&] { started.done(), released.wait(); });
  started.wait();
  std::printf("a stack of %zu KiB: %.1f KiB resident, and %.1f KiB of page tables\n",
              pool.settings().stack_size.value_or(0) >> 10, (status_kib("VmRSS:") - resident) / count,
              (status_kib("VmPTE:") - tables) / count);
  released.done();
}
