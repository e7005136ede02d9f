// The hook's table of waiters, and its way of contending for a lock. Atomics stand in for libc's objects.
#include "tests/model/parties.hpp"
// The source under test.
#include "io/hook/base/wait_bucket.cpp"
#include "io/hook/threads/lock_contender.hpp"

namespace weft::detail {
namespace {

constexpr wait_reason reason{"a model"};

class contender final : public lock_contender {
 public:
  contender(wait_bucket& bucket, atomic<bool>& is_locked, clock::time_point limit)
      : lock_contender(bucket, &is_locked, role::waiter), is_locked_(is_locked), limit_(limit) {}

  int try_lock() noexcept override { return is_locked_.exchange(true, acquire) ? EBUSY : 0; }

 private:
  int block_for_a_slice() override {
    delay_.pause();
    if (limit_ != never && rl::rand(2) == 0) model_time::reach(limit_);
    return is_out_of_time() ? ETIMEDOUT : try_lock();
  }
  void park(wait_bucket::entry& place) noexcept override { place.park(reason, limit_); }
  bool may_park() noexcept override { return true; }
  bool is_out_of_time() noexcept override { return has_passed(limit_); }
  bool holds_it_already() noexcept override { return false; }

  atomic<bool>& is_locked_;
  clock::time_point limit_;
  backoff delay_;
};

// Holders sometimes wait under the lock, and are listed meanwhile. One contender has a time limit, and one only
// tries. Whoever holds it is alone, and nobody is left parked.
struct contention : parties<4> {
  wait_bucket bucket;
  atomic<bool> is_locked{false};
  rl::var<int> count{0};

  void before() override { make_fiber(0), make_fiber(1); }

  void thread(unsigned self) override {
    for (int round = 0; round < (self == 0 ? 2 : 1); ++round) {
      contender attempt(bucket, is_locked, self == 2 ? clock::now() + std::chrono::milliseconds(1) : never);
      if (self == 3 ? attempt.try_lock() != 0 : attempt.take() != 0) continue;
      count(RL_INFO) += 1;
      if (self != 3 && rl::rand(4) != 0) {
        const wait_bucket::entry listed(bucket, {&is_locked, role::holder});
        loiter(150);
      }
      loiter(40);
      const bool any_waits = bucket.may_have_waiters();
      is_locked.store(false, release);
      if (any_waits) bucket.wake_next(&is_locked);
    }
  }

  void after() override { RL_ASSERT(!bucket.may_have_any()); }
};

// As a semaphore: the poster shares no lock with the waiters. Each gets a unit.
struct posts : parties<3> {
  wait_bucket bucket;
  atomic<int> units{0};

  bool try_to_take() {
    for (int seen = units.load(relaxed); seen > 0;)
      if (units.compare_exchange_weak(seen, seen - 1, acquire)) return true;
    return false;
  }

  void thread(unsigned self) override {
    if (self == 2) {
      for (int post = 0; post < 2; ++post) {
        loiter(30);
        units.fetch_add(1, release);
        full_fence();
        if (bucket.may_have_waiters()) bucket.wake_next(&units);
      }
      return;
    }
    for (;;) {
      wait_bucket::entry place(bucket, {&units, role::waiter});
      loiter(30);
      if (try_to_take()) return;
      place.park(reason, never);
    }
  }
};

// As a condition variable: one signal races the oldest waiter's time limit, beside a waiter at another address. If that
// waiter says that it timed out, the next must have the signal.
struct signal_against_timeout : parties<3> {
  wait_bucket bucket;
  int condition = 0, other_condition = 0;
  atomic<unsigned> placed{0};

  void thread(unsigned self) override {
    for (backoff delay; placed.load(acquire) != self;) delay.pause();
    if (self == 2) {
      const wait_bucket::entry bystander(bucket, {&other_condition, role::waiter});
      return bucket.wake_next(&condition);
    }
    wait_bucket::entry place(bucket, {&condition, role::waiter});
    placed.store(self + 1, release);
    const bool was_woken = place.park(reason, self == 0 ? clock::now() + std::chrono::milliseconds(1) : never);
    if (self == 0 && was_woken) bucket.wake_next(&condition);
  }
};

}  // namespace
}  // namespace weft::detail

int main() {
  using namespace weft::detail;
  return check<contention, posts, signal_against_timeout>(20'000);
}
