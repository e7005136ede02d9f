// What every test includes.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

#include "runtime/src/base/sanitizers.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/parking.hpp"
#include "tests/support/resources.hpp"

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
namespace this_fiber = weft::this_fiber;

#if defined(WEFT_ASAN) || defined(WEFT_TSAN)
#define WEFT_SANITIZED 1
inline constexpr bool plain_build = false;
#else
inline constexpr bool plain_build = true;
#endif

/// For memory and CPU, which go unchecked under a sanitizer.
#define EXPECT_USAGE_LT(used, limit) \
  EXPECT_THAT(used, testing::Conditional(plain_build, testing::Lt(limit), testing::_))

/// The one factor by which counts shrink under a sanitizer.
constexpr int scaled(int count) { return plain_build ? count : std::max(count / 50, 1); }

inline constexpr auto timed_out = std::errc::timed_out;
inline constexpr auto canceled = std::errc::operation_canceled;

/// A runtime of the test's own. The test fails if the runtime leaves a descriptor behind.
class with_runtime : public testing::Test {
 protected:
  explicit with_runtime(std::size_t count, std::optional<std::size_t> spares = {})
      : workers(count), pool(std::in_place, weft::options{.workers = count, .spare_workers = spares}) {}
  void TearDown() override {
    pool.reset();
    EXPECT_EQ(open_descriptors(), descriptors_before_);
  }

  void restart_with_spares(std::size_t most) { pool.emplace(weft::options{.workers = workers, .spare_workers = most}); }

  template <class Body>
  void on_fiber_and_thread(Body body) {
    pool->run([&] { body(); });
    body();
  }

 private:
  std::size_t descriptors_before_ = open_descriptors();

 protected:
  const std::size_t workers;
  std::optional<weft::runtime> pool;
};

/// Exactly so many threads: it has no spares.
template <std::size_t Count>
struct on_workers : with_runtime {
  on_workers() : with_runtime(Count, 0) {}
};

struct on_any_workers : testing::WithParamInterface<int>, with_runtime {
  on_any_workers() : with_runtime(GetParam()) {}
};

/// Declares a suite whose tests run at 1, 2 and 8 workers.
#define AT_EACH_WORKER_COUNT(suite) \
  struct suite : on_any_workers {}; \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(1, 2, 8), testing::PrintToStringParamName())

/// Runs body(0) to body(count - 1), a fiber each, and waits for them.
template <class Body>
void fan_out(weft::runtime& pool, int count, Body body) {
  pool.run([&] {
    weft::wait_group group;
    for (int i = 0; i < count; ++i) group.go([&body, i] { body(i); });
    group.wait();
  });
}

/// Holds `lock` until the end of the expression, as in `holding(lock), usleep(100)`.
template <class Lock>
std::lock_guard<Lock> holding(Lock& lock) {
  return std::lock_guard(lock);
}

/// Keeps the thread, and never lets a fiber switch.
inline void spin_for(std::chrono::nanoseconds span) {
  for (const auto until = weft::clock::now() + span; weft::clock::now() < until;) continue;
}

/// The same until `done()`. Other threads get the CPU, because there may be more workers than cores.
template <class Condition>
void spin_until(Condition done) {
  while (!done()) std::this_thread::yield();
}

/// Keeps every worker busy, so that no other fiber starts until it is released. The runtime must have no spares.
class held_workers {
 public:
  explicit held_workers(weft::runtime& pool) : holders_(pool.stats().workers.size()) {
    EXPECT_EQ(pool.settings().spare_workers, 0);
    for (auto& holder : holders_)
      holder = pool.spawn([this] {
        ++held_;
        spin_until([this] { return released_.load(); });
      });
    spin_until([this] { return held_ == holders_.size(); });
  }
  ~held_workers() { release(); }

  void release() { released_ = true; }

 private:
  std::atomic<std::size_t> held_ = 0;
  std::atomic<bool> released_ = false;
  std::vector<weft::task<>> holders_;
};
