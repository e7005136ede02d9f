// Fibers and a plain thread contend for a mutex, the thread with a time limit. Time passes under the lock, so that
// it is reserved for long waiters. Whoever holds it is alone, and sees what the last holder wrote; nobody is left
// waiting.
#include "tests/model/parties.hpp"
// The source under test.
#include "runtime/src/fiber/wait_reason.cpp"
#include "sync/src/mutex.cpp"

namespace weft::detail {
namespace {

struct contention : parties<3> {
  mutex lock;
  rl::var<int> count{0};
  int turns = 0;

  void before() override { make_fiber(0), make_fiber(1); }

  void thread(unsigned self) override {
    for (int round = 0; round < 3; ++round) {
      if (self == 2 && rl::rand(2) == 0) {
        if (!lock.try_lock_for(std::chrono::milliseconds(2))) continue;
      } else {
        lock.lock();
      }
      count(RL_INFO) += 1;
      ++turns;
      if (rl::rand(2) == 0) model_time::now += std::chrono::milliseconds(1);
      loiter(20);
      lock.unlock();
    }
  }

  void after() override { RL_ASSERT(count(RL_INFO) == turns && lock.try_lock()); }
};

// The last user destroys it, perhaps while the one before is still inside unlock().
struct destruction : parties<2> {
  std::unique_ptr<mutex> lock = std::make_unique<mutex>();
  rl::var<int> users{2};

  void before() override { make_fiber(0), make_fiber(1); }

  void thread(unsigned /*self*/) override {
    lock->lock();
    users(RL_INFO) -= 1;
    const bool is_last = users(RL_INFO) == 0;
    loiter(12);
    lock->unlock();
    if (is_last) lock.reset();
  }
};

}  // namespace
}  // namespace weft::detail

int main() { return weft::detail::check<weft::detail::contention, weft::detail::destruction>(50'000); }
