// What each costs, from its start to its end, when there are ten times as many at once. It should stay level.
#include <array>

#include "crowd.hpp"
#include "examples/support/descriptor_limit.hpp"

namespace {

using namespace std::chrono_literals;

/// Each run has a runtime of its own, so that none finds the warm stacks of the last.
void each_of_many(benchmark::State& state, auto run) {
  while (state.KeepRunningBatch(state.range(0))) weft::runtime().run(run, state.range(0));
}

/// Returns once they have all been in `wait` at the same time, and been cancelled.
void park_all(long count, auto wait) {
  weft::wait_group started(count);
  weft::task_group all;
  for (long index = 0; index < count; ++index) all.go([&, index] { started.done(), wait(index); });
  started.wait();
}

void up_to_a_million(benchmark::internal::Benchmark* each) { each->Arg(100'000)->Arg(1'000'000)->UseRealTime(); }

void growth_of_spawns(benchmark::State& state) {
  each_of_many(state, [](long count) {
    weft::wait_group all;
    for (long index = 0; index < count; ++index) all.go([] {});
    all.wait();
  });
}
BENCHMARK(growth_of_spawns)->Apply(up_to_a_million);

void growth_of_parked_fibers(benchmark::State& state) {
  weft::event never;
  each_of_many(state, [&](long count) { park_all(count, [&](long) { static_cast<void>(never.wait()); }); });
}
BENCHMARK(growth_of_parked_fibers)->Apply(up_to_a_million);

void growth_of_timers(benchmark::State& state) {
  each_of_many(state, [](long count) {
    park_all(count, [&](long index) { weft::this_fiber::sleep_for(1h + index * 7919 % count * 1ms); });
  });
}
BENCHMARK(growth_of_timers)->Apply(up_to_a_million);

/// Each has a fiber. All are connected in pairs, and then each pair makes ten round trips.
void growth_of_sockets(benchmark::State& state) {
  raise_descriptor_limit();
  each_of_many(state, [](long count) {
    auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
    weft::event all_open;
    weft::task_group ends;
    for (long index = 0; index < count; index += 2) {
      ends.go([&, client = weft::tcp_stream::connect(listener.local_address()).value()]() mutable {
        all_open.wait().value();
        std::array<char, 64> text{};
        for (int trip = 0; trip < 10; ++trip) client.write_all(text).value(), client.read_exact(text).value();
        client.abort();  // a clean close would hold the port for a minute
      });
      ends.go([server = listener.accept().value()]() mutable {
        for (std::array<char, 64> text; server.read_exact(text) && server.write_all(text);) continue;
      });
    }
    all_open.set();
    ends.wait();
  });
}
BENCHMARK(growth_of_sockets)->Arg(1000)->Arg(10'000)->UseRealTime();

}  // namespace
