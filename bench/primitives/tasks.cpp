#include <deque>

#include "crowd.hpp"

namespace {

using namespace std::chrono_literals;

constexpr long quick = 1 << 19, slow = 1 << 12;

/// What a program on threads has in place of a channel.
class locked_queue {
 public:
  explicit locked_queue(std::size_t capacity) : capacity_(capacity) {}

  void send(long value) {
    std::unique_lock guard(lock_);
    has_room_.wait(guard, [&] { return values_.size() < capacity_; });
    values_.push_back(value);
    has_value_.notify_one();
  }

  long recv() {
    std::unique_lock guard(lock_);
    has_value_.wait(guard, [&] { return !values_.empty(); });
    const long value = values_.front();
    values_.pop_front();
    has_room_.notify_one();
    return value;
  }

 private:
  std::mutex lock_;
  std::condition_variable has_room_, has_value_;
  std::deque<long> values_;
  std::size_t capacity_;
};

/// Half send and half receive. One alone does both in turn.
bool sends(const benchmark::State& state, long self, long round) {
  return (state.range(0) == 1 ? round : self) % 2 == 0;
}

template <class Crowd>
void channel(benchmark::State& state) {
  std::conditional_t<is_weft<Crowd>, weft::channel<long>, locked_queue> queue(64);
  contend<Crowd>(state, quick / 4, [&](long self, long round) {
    if (sends(state, self, round)) {
      queue.send(round);
    } else {
      benchmark::DoNotOptimize(queue.recv());
    }
  });
}
ON_FIBERS_AND_THREADS(channel, from_1_to_256);

void select_of_two(benchmark::State& state) {
  const weft::channel<long> first(32), second(32);
  contend<fibers>(state, quick, [&](long self, long round) {
    if (sends(state, self, round)) {
      weft::select(on_send(first, round), on_send(second, round));
    } else {
      weft::select(on_recv(first), on_recv(second));
    }
  });
}
BENCHMARK(select_of_two)->Apply(from_1_to_256);

template <class Crowd>
void task(benchmark::State& state) {
  contend<Crowd>(state, is_weft<Crowd> ? quick : slow, [](long, long round) {
    if constexpr (is_weft<Crowd>) {
      benchmark::DoNotOptimize(weft::spawn([round] { return round; }).get());
    } else {
      benchmark::DoNotOptimize(std::async(std::launch::async, [round] { return round; }).get());
    }
  });
}
ON_FIBERS_AND_THREADS(task, from_1_to_256);

/// Starts four children, and waits for them.
template <class Group>
void four_children(benchmark::State& state) {
  constexpr bool on_threads = std::is_same_v<Group, std::jthread>;
  contend<std::conditional_t<on_threads, threads, fibers>>(state, on_threads ? slow : quick / 4, [](long, long) {
    if constexpr (on_threads) {
      std::array<std::jthread, 4> children;
      for (auto& child : children) child = std::jthread([] {});
    } else {
      Group children;
      for (int i = 0; i < 4; ++i) children.go([] {});
      children.wait();
    }
  });
}
BENCHMARK(four_children<weft::task_group>)->Apply(from_1_to_256);
BENCHMARK(four_children<weft::wait_group>)->Apply(from_1_to_256);
BENCHMARK(four_children<std::jthread>)->Apply(from_1_to_256);

template <class Crowd>
void local_variable(benchmark::State& state) {
  static const weft::fiber_local<long> of_fiber;
  static thread_local long of_thread = 0;
  contend<Crowd>(state, 8 * quick,
                 [](long, long) { benchmark::DoNotOptimize(is_weft<Crowd> ? ++*of_fiber : ++of_thread); });
}
ON_FIBERS_AND_THREADS(local_variable, from_1_to_256);

void generator_resume(benchmark::State& state) {
  weft::run([&] {
    weft::generator<long> numbers([](auto& yield) {
      for (long n = 0;; ++n) yield(n);
    });
    while (state.KeepRunning()) benchmark::DoNotOptimize(numbers.resume());
  });
}
BENCHMARK(generator_resume)->UseRealTime();

void generator_of_one_value(benchmark::State& state) {
  contend<fibers>(state, quick, [](long, long round) {
    for (const long value : weft::generator<long>([round](auto& yield) { yield(round); }))
      benchmark::DoNotOptimize(value);
  });
}
BENCHMARK(generator_of_one_value)->Apply(from_1_to_256);

void deadline_shield_and_pin(benchmark::State& state) {
  contend<fibers>(state, quick, [](long, long) {
    const weft::shield cleanup;
    const weft::deadline limit(1h);
    const weft::pin here;
  });
}
BENCHMARK(deadline_shield_and_pin)->Apply(from_1_to_256);

/// A tick is always due, so this is what taking one costs.
void ticker(benchmark::State& state) {
  weft::ticker ticks(1ns);
  contend<fibers>(state, quick, [&](long, long) { ticks.wait().value(); });
}
BENCHMARK(ticker)->Apply(from_1_to_256);

}  // namespace
