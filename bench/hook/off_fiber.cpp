// What the hook adds to a call on a plain thread, against libc's own function.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace {

template <class Function>
Function* chosen(const benchmark::State& state, const char* name) {
  return reinterpret_cast<Function*>(dlsym(state.range(0) ? RTLD_DEFAULT : RTLD_NEXT, name));
}

void write_and_read_a_pipe(benchmark::State& state) {
  auto* put = chosen<ssize_t(int, const void*, size_t)>(state, "write");
  auto* take = chosen<ssize_t(int, void*, size_t)>(state, "read");
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  for (char byte = 0; state.KeepRunning();)
    if (put(ends[1], &byte, 1) != 1 || take(ends[0], &byte, 1) != 1) std::abort();
  for (const int fd : ends) close(fd);
}

void poll_a_ready_descriptor(benchmark::State& state) {
  auto* look = chosen<int(pollfd*, nfds_t, int)>(state, "poll");
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  for (pollfd writable{ends[1], POLLOUT, 0}; state.KeepRunning();)
    if (look(&writable, 1, -1) != 1) std::abort();
  for (const int fd : ends) close(fd);
}

BENCHMARK(write_and_read_a_pipe)->ArgName("hooked")->Arg(0)->Arg(1);
BENCHMARK(poll_a_ready_descriptor)->ArgName("hooked")->Arg(0)->Arg(1);

}  // namespace
