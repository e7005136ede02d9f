#include "crowd.hpp"

namespace {

constexpr long quick = 1 << 21, slow = 1 << 15;

template <class Crowd>
void mutex(benchmark::State& state) {
  typename Crowd::mutex lock;
  long count = 0;
  contend<Crowd>(state, quick, [&](long, long) {
    const std::lock_guard guard(lock);
    ++count;
  });
  benchmark::DoNotOptimize(count);
}
ON_FIBERS_AND_THREADS(mutex, from_1_to_256);

template <class Crowd>
void use_shared_mutex(benchmark::State& state, long one_write_in) {
  typename Crowd::shared_mutex lock;
  long count = 0;
  contend<Crowd>(state, quick / 4, [&](long, long round) {
    if ((round + 1) % one_write_in == 0) {
      const std::lock_guard guard(lock);
      ++count;
    } else {
      const std::shared_lock guard(lock);
      benchmark::DoNotOptimize(std::as_const(count));
    }
  });
}

template <class Crowd>
void shared_mutex_read(benchmark::State& state) {
  use_shared_mutex<Crowd>(state, quick);
}
template <class Crowd>
void shared_mutex_mixed(benchmark::State& state) {
  use_shared_mutex<Crowd>(state, 10);
}
template <class Crowd>
void shared_mutex_write(benchmark::State& state) {
  use_shared_mutex<Crowd>(state, 1);
}
ON_FIBERS_AND_THREADS(shared_mutex_read, from_1_to_256);
ON_FIBERS_AND_THREADS(shared_mutex_mixed, from_1_to_256);
ON_FIBERS_AND_THREADS(shared_mutex_write, from_1_to_256);

template <class Crowd>
void semaphore(benchmark::State& state) {
  std::conditional_t<is_weft<Crowd>, weft::semaphore, std::counting_semaphore<>> slot(1);
  contend<Crowd>(state, quick / 4, [&](long, long) {
    if constexpr (is_weft<Crowd>) {
      slot.acquire().value();
    } else {
      // libstdc++ 12's acquire() can sleep through a release.
      while (!slot.try_acquire()) std::this_thread::yield();
      slot.release();
    }
  });
}
ON_FIBERS_AND_THREADS(semaphore, from_1_to_256);

/// A turn goes round a ring. Alone, a contender only notifies.
template <class Crowd>
void condition_variable(benchmark::State& state) {
  const long count = state.range(0);
  typename Crowd::mutex lock;
  std::vector<typename Crowd::condition_variable> changed(static_cast<std::size_t>(count));
  long turn = 0;
  contend<Crowd>(state, slow, [&](long self, long) {
    std::unique_lock guard(lock);
    changed[self].wait(guard, [&] { return turn == self; });
    turn = (turn + 1) % count;
    changed[turn].notify_one();
  });
}
ON_FIBERS_AND_THREADS(condition_variable, from_1_to_256);

/// Everyone passes through the same fresh flags.
template <class Crowd>
void call_once(benchmark::State& state) {
  const long count = state.range(0), each = quick / 8 / count;
  while (state.KeepRunningBatch(each * count)) {
    std::vector<typename Crowd::once_flag> flags(static_cast<std::size_t>(each));
    Crowd::run(count, [&](long) {
      for (auto& flag : flags) Crowd::call_once(flag, [] {});
    });
  }
}
ON_FIBERS_AND_THREADS(call_once, from_1_to_256);

/// A turn goes round a ring. The standard library's event is an atomic that can be waited on.
template <class Crowd>
void event(benchmark::State& state) {
  const long count = state.range(0);
  std::vector<std::conditional_t<is_weft<Crowd>, weft::event, std::atomic<int>>> turns(static_cast<std::size_t>(count));
  if constexpr (is_weft<Crowd>) {
    turns[0].set();
    contend<Crowd>(state, slow, [&](long self, long) {
      turns[self].wait().value();
      turns[self].reset();
      turns[(self + 1) % count].set();
    });
  } else {
    turns[0] = 1;
    contend<Crowd>(state, slow, [&](long self, long) {
      turns[self].wait(0);
      turns[self] = 0;
      turns[(self + 1) % count] = 1;
      turns[(self + 1) % count].notify_all();
    });
  }
}
ON_FIBERS_AND_THREADS(event, from_1_to_256);

}  // namespace
