// What the hook adds to a mutex that is free, and to a signal that nobody waits for.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <pthread.h>

#include <weft/runtime.hpp>

namespace {

template <class Object>
int (*libcs(const char* name))(Object*) {
  return reinterpret_cast<int (*)(Object*)>(dlsym(RTLD_NEXT, name));
}

auto* const libcs_lock = libcs<pthread_mutex_t>("pthread_mutex_lock");
auto* const libcs_unlock = libcs<pthread_mutex_t>("pthread_mutex_unlock");
auto* const libcs_signal = libcs<pthread_cond_t>("pthread_cond_signal");

/// How a program without the hook reaches libc: it calls a stub, which jumps through a table.
template <auto& Function, class Object>
[[gnu::noinline]] int by_stub(Object* object) {
  return Function(object);
}

void repeat(benchmark::State& state, auto step) {
  // It also makes sure of a second thread, without which glibc leaves out its atomic operations.
  weft::runtime pool({.workers = 1});
  auto loop = [&] {
    for ([[maybe_unused]] auto each : state) step();
  };
  state.range(0) ? pool.run(loop) : loop();
}

void lock_and_unlock_a_mutex(benchmark::State& state) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (state.range(1)) return repeat(state, [&] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); });
  repeat(state, [&] { by_stub<libcs_lock>(&mutex), by_stub<libcs_unlock>(&mutex); });
}

void signal_nobody(benchmark::State& state) {
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  if (state.range(1)) return repeat(state, [&] { pthread_cond_signal(&condition); });
  repeat(state, [&] { by_stub<libcs_signal>(&condition); });
}

BENCHMARK(lock_and_unlock_a_mutex)->ArgNames({"on_fiber", "hooked"})->ArgsProduct({{0, 1}, {0, 1}})->UseRealTime();
BENCHMARK(signal_nobody)->ArgNames({"on_fiber", "hooked"})->ArgsProduct({{0, 1}, {0, 1}})->UseRealTime();

}  // namespace
