// What one operation costs while 1,000 to 100,000 fibers wait.
#include "crowd.hpp"

namespace {

using namespace std::chrono_literals;

/// Parks the benchmark's number of fibers in a loop over `wait`, and times `step` beside them.
void beside_waiters(benchmark::State& state, auto wait, auto step) {
  weft::run([&] {
    weft::task_group waiters;
    weft::wait_group started(state.range(0));
    for (long index = 0; index < state.range(0); ++index)
      waiters.go([&, index] {
        started.done();
        while (wait(index)) continue;
      });
    started.wait();
    for (long round = 0; state.KeepRunning(); ++round) step(round);
  });
}

void up_to_100000(benchmark::internal::Benchmark* each) {
  each->ArgName("waiters")->Arg(1000)->Arg(10'000)->Arg(100'000)->Iterations(1'000'000)->UseRealTime();
}

void serve_channel_waiter(benchmark::State& state) {
  const weft::channel<long> line;
  beside_waiters(state, [&](long) { return line.recv(); }, [&](long round) { line.send(round); });
}
BENCHMARK(serve_channel_waiter)->Apply(up_to_100000);

/// Each also has to leave the middle of a list that all the others are in.
void serve_select_waiter(benchmark::State& state) {
  const weft::channel<long> line;
  weft::event stop;
  beside_waiters(
      state, [&](long) { return weft::select(on_recv(line), on_event(stop), weft::on_timeout(1h)); },
      [&](long round) { line.send(round); });
}
BENCHMARK(serve_select_waiter)->Apply(up_to_100000);

/// A permit goes from each waiter to the next.
void serve_semaphore_waiter(benchmark::State& state) {
  weft::semaphore slot(1);
  const weft::channel<long> served;
  beside_waiters(
      state,
      [&](long index) {
        const auto permit = slot.acquire();
        return permit && served.send(index);
      },
      [&](long) { served.recv().value(); });
}
BENCHMARK(serve_semaphore_waiter)->Apply(up_to_100000);

void serve_mutex_waiter(benchmark::State& state) {
  weft::mutex lock;
  const weft::channel<long> served;
  beside_waiters(
      state,
      [&](long index) {
        const std::lock_guard guard(lock);
        return served.send(index);
      },
      [&](long) { served.recv().value(); });
}
BENCHMARK(serve_mutex_waiter)->Apply(up_to_100000);

/// A fiber sets a timer among the others, and takes it out again.
void set_timer_among_timers(benchmark::State& state) {
  beside_waiters(
      state, [](long index) { return weft::this_fiber::sleep_for(1h + index * 7919 % 100'000 * 1ms); },
      [](long round) {
        weft::event started;
        const auto sleeper = weft::spawn([&] {
          started.set();
          weft::this_fiber::sleep_for(1h + round * 7919 % 100'000 * 1ms);
        });
        started.wait().value();
      });
}
BENCHMARK(set_timer_among_timers)->Apply(up_to_100000);

}  // namespace
