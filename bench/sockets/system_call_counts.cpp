#include "bench/sockets/system_call_counts.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdarg>

namespace {
std::array<std::atomic<long>, 1024> counts;
}

long system_call_count(long number) { return counts.at(static_cast<std::size_t>(number)); }

void reset_system_call_counts() {
  for (std::atomic<long>& count : counts) count = 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" long syscall(long number, ...) noexcept {
  static auto* const real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  ++counts[static_cast<std::size_t>(number) % counts.size()];
  std::array<long, 6> words{};
  va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
