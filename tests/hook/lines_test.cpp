#include "tests/support/lines.hpp"

#include <pthread.h>
#include <semaphore.h>

#include <condition_variable>
#include <mutex>
#include <shared_mutex>

namespace {

class lockable_spin_lock {
 public:
  lockable_spin_lock() { pthread_spin_init(&lock_, 0); }
  void lock() { pthread_spin_lock(&lock_); }
  void unlock() { pthread_spin_unlock(&lock_); }

 private:
  pthread_spinlock_t lock_{};
};

class lockable_semaphore {
 public:
  lockable_semaphore() { sem_init(&units_, 0, 1); }
  void lock() { sem_wait(&units_); }
  void unlock() { sem_post(&units_); }

 private:
  sem_t units_{};
};

class line_at_std_condition final : public waiting_line {
  void hold(const std::function<void()>& meanwhile) override {
    meanwhile();
    const std::lock_guard guard(lock_);
    ready_ = true;
    changed_.notify_all();
    meanwhile();  // so that they queue again at the mutex
  }
  void pass() override {
    std::unique_lock guard(lock_);
    changed_.wait(guard, [&] { return ready_; });
  }

  std::mutex lock_;
  std::condition_variable changed_;
  bool ready_ = false;
};

using std_reader = std::shared_lock<std::shared_mutex>;
using std_writer = std::unique_lock<std::shared_mutex>;

INSTANTIATE_TEST_SUITE_P(
    , every_line,
    testing::Values(line_of<line_at_lock<std::mutex>>("mutex"),
                    line_of<line_at_lock<std::recursive_mutex>>("recursive_mutex"),
                    line_of<line_at_lock<std::shared_mutex, std_writer, std_writer>>("write_after_write"),
                    // As on threads, overlapping readers would keep the writers out for good.
                    line_of<line_at_lock<std::shared_mutex, std_reader, std_writer, false>>("write_after_read"),
                    line_of<line_at_lock<std::shared_mutex, std_writer, std_reader>>("read_after_write"),
                    line_of<line_at_lock<lockable_spin_lock>>("spin_lock"),
                    line_of<line_at_lock<lockable_semaphore>>("semaphore"),
                    line_of<line_at_std_condition>("condition_variable")),
    every_line::name_of);

TEST_P(every_line, drains_in_a_few_rounds_whatever_newcomers_do) {
  EXPECT_LE(rounds(false), waiting_line::most_rounds);
  EXPECT_LE(rounds(true), waiting_line::most_rounds);
}

}  // namespace
