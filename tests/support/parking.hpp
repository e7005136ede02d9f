// Lets a test act on a waiter that has really parked, without sleeping and hoping.
#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <utility>
#include <weft/runtime.hpp>

class parking_watch {
 public:
  /// For the fiber or thread that is going to wait.
  void watch_me();
  /// Returns once it does.
  void await() const;

 private:
  std::atomic<weft::detail::fiber*> watched_{nullptr};
};

/// Spawns `body`, and returns once it waits for the first time.
template <class Body>
auto spawn_parked(weft::runtime& pool, Body body, const weft::fiber_options& how = {}) {
  parking_watch watch;
  auto task = pool.spawn(how, [&watch, body = std::move(body)]() mutable {
    watch.watch_me();
    return body();
  });
  watch.await();
  return task;
}

/// The same on a plain thread.
template <class Body>
std::jthread thread_parked(Body body) {
  parking_watch watch;
  std::jthread thread([&watch, body = std::move(body)]() mutable {
    watch.watch_me();
    body();
  });
  watch.await();
  return thread;
}

/// Returns once no worker has woken for a while, so that nothing is left of a search or a watch.
void await_full_idle(const weft::runtime& pool);
