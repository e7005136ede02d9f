// State that C and C++ keep for each thread has to follow a fiber from one thread to the next.
#include <fcntl.h>

#include <cfenv>

#include "runtime/src/fiber/fiber.hpp"
#include "tests/support/harness.hpp"

namespace {

AT_EACH_WORKER_COUNT(thread_state);

/// Not inlined and never merged, unlike pthread_self().
[[gnu::noinline]] const void* this_thread() {
  thread_local const char marker = 0;
  const void* address = &marker;
  asm volatile("" : "+r"(address));
  return address;
}

[[gnu::noinline]] bool is_this_threads_worker(const void* worker) {
  thread_local const void* first = nullptr;
  if (!first) first = worker;
  return worker == first;
}

/// Makes fibers change threads as often as it can. The last to arrive wakes the others onto its own worker, from
/// where the rest steal them.
class shuffler {
 public:
  explicit shuffler(int fibers) : fibers_(fibers) {}

  void shuffle() {
    const void* before = this_thread();
    std::unique_lock guard(lock_);
    const weft::channel<int> gate = gate_;
    if (++arrived_ == fibers_) {
      arrived_ = 0;
      gate_ = {};
      done_ = migrations_ >= wanted || ++rounds_ >= most_rounds;
      gate.close();
    }
    guard.unlock();
    EXPECT_FALSE(gate.recv());
    if (this_thread() != before) ++migrations_;
  }

  bool done() const { return done_; }

  int wanted = 0;
  int most_rounds = INT_MAX;

 private:
  weft::mutex lock_;
  weft::channel<int> gate_;
  int fibers_;
  int arrived_ = 0;
  int rounds_ = 0;
  bool done_ = false;
  std::atomic<int> migrations_ = 0;
};

constexpr int crowd_size = plain_build ? 2000 : 200;

/// Runs `step(index, shuffle)` on a crowd of fibers until there have been so many migrations.
template <class Step>
void migrate(weft::runtime& pool, int migrations, Step step) {
  shuffler crowd(crowd_size);
  crowd.wanted = migrations;
  if (pool.stats().workers.size() == 1) crowd.most_rounds = 3;
  fan_out(pool, crowd_size, [&](int index) {
    while (!crowd.done()) step(index, [&] { crowd.shuffle(); });
  });
}

TEST_P(thread_state, knows_its_fiber_worker_and_errno_after_every_migration) {
  migrate(*pool, scaled(1'000'000), [&](int index, auto shuffle) {
    const std::uint64_t id = this_fiber::id();
    errno = 1000 + index;
    shuffle();
    ASSERT_EQ(errno, 1000 + index);
    ASSERT_EQ(fcntl(-1, F_GETFD), -1);
    ASSERT_EQ(errno, EBADF);
    ASSERT_EQ(this_fiber::id(), id);
    ASSERT_EQ(&weft::current_runtime(), &*pool);
    ASSERT_TRUE(is_this_threads_worker(weft::detail::current_fiber().host));
  });
}

TEST_P(thread_state, keeps_the_exception_that_a_parked_handler_caught) {
  migrate(*pool, scaled(5000), [](int index, auto shuffle) {
    try {
      try {
        throw std::runtime_error(std::to_string(index));
      } catch (...) {
        shuffle();
        throw;
      }
    } catch (const std::runtime_error& caught) {
      EXPECT_EQ(caught.what(), std::to_string(index));
    }
    EXPECT_FALSE(std::current_exception());
  });
}

TEST_P(thread_state, counts_its_own_exceptions_while_a_destructor_parks) {
  migrate(*pool, scaled(5000), [](int index, auto shuffle) {
    const bool throws = index % 2 == 0;
    auto park = [&](const int*) {
      shuffle();
      EXPECT_EQ(std::uncaught_exceptions(), throws ? 1 : 0);
    };
    try {
      const std::unique_ptr<const int, decltype(park)> parks_when_destroyed(&index, park);
      if (throws) throw std::runtime_error(std::to_string(index));
    } catch (const std::runtime_error& caught) {
      EXPECT_EQ(caught.what(), std::to_string(index));
    }
  });
}

TEST_P(thread_state, keeps_its_rounding_mode) {
  migrate(*pool, scaled(5000), [](int index, auto shuffle) {
    const int mode = std::array{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD}[index % 3];
    volatile double three = 3;
    std::fesetround(mode);
    const volatile double third = 1 / three;
    shuffle();
    EXPECT_EQ(std::fegetround(), mode);
    EXPECT_EQ(1 / three, third);
  });
  // Their stacks are reused, and their modes are not.
  fan_out(*pool, 100, [](int) { EXPECT_EQ(std::fegetround(), FE_TONEAREST); });
}

}  // namespace
