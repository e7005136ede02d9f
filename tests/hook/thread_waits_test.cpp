// Condition variables, semaphores, futures and joins.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

#include <condition_variable>
#include <csignal>
#include <future>
#include <mutex>
#include <weft/simulate.hpp>

#include "tests/hook/scripts.hpp"

namespace {

using thread_wait = scripted;

/// In memory that a forked child shares.
struct monitor {
  static monitor& make(bool is_shared, clockid_t source = CLOCK_REALTIME) {
    auto& made = *new (mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) monitor;
    pthread_mutexattr_t of_mutex;
    pthread_mutexattr_init(&of_mutex);
    pthread_mutexattr_settype(&of_mutex, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&of_mutex, is_shared);
    pthread_mutex_init(&made.mutex, &of_mutex);
    pthread_condattr_t of_condition;
    pthread_condattr_init(&of_condition);
    pthread_condattr_setclock(&of_condition, source);
    pthread_condattr_setpshared(&of_condition, is_shared);
    pthread_cond_init(&made.changed, &of_condition);
    sem_init(&made.semaphore, is_shared, 0);
    return made;
  }

  void set(int (*notify)(pthread_cond_t*)) {
    pthread_mutex_lock(&mutex), is_set = true, pthread_mutex_unlock(&mutex);
    notify(&changed);
  }

  pthread_mutex_t mutex;
  pthread_cond_t changed;
  sem_t semaphore;
  bool is_set = false;
};

std::vector<std::function<int()>> condition_waits(monitor& at, clockid_t source, std::chrono::nanoseconds span) {
  return {[=, &at] {
            const timespec until = from_now(span, source);
            return pthread_cond_timedwait(&at.changed, &at.mutex, &until);
          },
          [=, &at] {
            const timespec until = from_now(span, CLOCK_MONOTONIC);
            return pthread_cond_clockwait(&at.changed, &at.mutex, CLOCK_MONOTONIC, &until);
          }};
}

TEST_F(thread_wait, at_a_condition_variable_ends_with_a_signal_and_holds_the_mutex_again) {
  for (const bool is_shared : {false, true})
    for (const auto notify : {pthread_cond_signal, pthread_cond_broadcast})
      expect_both("0 0 0 0 0 0", [&](scene& s) {
        monitor& at = monitor::make(is_shared);
        auto waits = condition_waits(at, CLOCK_REALTIME, 1h);
        waits.emplace_back([&] { return pthread_cond_wait(&at.changed, &at.mutex); });
        for (const auto& wait : waits) {
          s.when_waiting([&] { at.set(notify); });
          pthread_mutex_lock(&at.mutex);
          int outcome = 0;
          while (!std::exchange(at.is_set, false)) outcome |= wait();
          s.note_status(outcome);
          s.note_status(pthread_mutex_unlock(&at.mutex));
        }
      });
}

TEST_F(thread_wait, at_a_condition_variable_times_out_on_the_clock_that_it_was_made_with) {
  for (const bool is_shared : {false, true})
    for (const clockid_t source : {CLOCK_REALTIME, CLOCK_MONOTONIC})
      expect_both("ETIMEDOUT ETIMEDOUT ETIMEDOUT EINVAL EINVAL 0", [&](scene& s) {
        monitor& at = monitor::make(is_shared, source);
        pthread_mutex_lock(&at.mutex);
        for (const auto& wait : condition_waits(at, source, 2ms)) {
          const auto start = weft::clock::now();
          s.note_status(wait());
          EXPECT_GE(weft::clock::now() - start, 2ms);
        }
        const timespec long_ago{-1, 0}, bad{0, -1};
        s.note_status(pthread_cond_timedwait(&at.changed, &at.mutex, &long_ago));
        s.note_status(pthread_cond_timedwait(&at.changed, &at.mutex, &bad));
        s.note_status(pthread_cond_clockwait(&at.changed, &at.mutex, CLOCK_BOOTTIME, &long_ago));
        s.note_status(pthread_mutex_unlock(&at.mutex));
      });
}

TEST_F(thread_wait, of_c11_gives_its_own_statuses) {
  const std::string timed_out_and_woken = std::to_string(thrd_timedout) + " " + std::to_string(thrd_success);
  expect_both(timed_out_and_woken + " 0 0 7", [](scene& s) {
    mtx_t mutex;
    cnd_t changed;
    mtx_init(&mutex, mtx_plain), cnd_init(&changed);
    const timespec soon = from_now(1ms);
    mtx_lock(&mutex);
    s.note(cnd_timedwait(&changed, &mutex, &soon));
    for (const auto notify : {cnd_signal, cnd_broadcast}) {
      s.when_waiting([&] { mtx_lock(&mutex), notify(&changed), mtx_unlock(&mutex); });
      s.note(cnd_wait(&changed, &mutex));
      s.join();
    }
    mtx_unlock(&mutex);
    thrd_t other = 0;
    int result = 0;
    pthread_create(&other, nullptr, [](void*) { return reinterpret_cast<void*>(7); }, nullptr);  // NOLINT
    s.note(plain_build ? thrd_join(other, &result) : (result = 7, pthread_join(other, nullptr)));
    s.note(result);
  });
}

TEST_F(thread_wait, at_a_semaphore_takes_one_unit_or_times_out) {
  for (const bool is_shared : {false, true})
    expect_both("0 0 0 ETIMEDOUT ETIMEDOUT EINVAL 0 EAGAIN", [&](scene& s) {
      sem_t* semaphore = &monitor::make(is_shared).semaphore;
      const timespec wall_limit = from_now(1h), limit = from_now(1h, CLOCK_MONOTONIC), bad{0, -1};
      auto posted_soon = [&] { return s.when_waiting([=] { sem_post(semaphore); }), semaphore; };
      s.note(sem_wait(posted_soon()));
      s.note(sem_timedwait(posted_soon(), &wall_limit));
      s.note(sem_clockwait(posted_soon(), CLOCK_MONOTONIC, &limit));
      const timespec wall_soon = from_now(1ms), soon = from_now(2ms, CLOCK_MONOTONIC);
      s.note(sem_timedwait(semaphore, &wall_soon));
      s.note(sem_clockwait(semaphore, CLOCK_MONOTONIC, &soon));
      s.note(sem_timedwait(semaphore, &bad));
      sem_post(semaphore);
      s.note(sem_timedwait(semaphore, &wall_soon));
      s.note(sem_trywait(semaphore));
    });
}

TEST_F(thread_wait, at_a_semaphore_gets_its_turn_beside_a_loop_that_posts_and_waits_without_a_switch) {
  sem_t* semaphore = &monitor::make(false).semaphore;
  sem_post(semaphore);
  std::atomic<bool> other_has_had_it = false;
  int turns = 0;
  fan_out(*pool, 2, [&](int id) {
    if (id == 1) return sem_wait(semaphore), other_has_had_it = true, void(sem_post(semaphore));
    for (; !other_has_had_it; ++turns) sem_wait(semaphore), usleep(1000), sem_post(semaphore);
  });
  EXPECT_LE(turns, 10);
}

// The handler interrupts the only worker, which is busy inside the scheduler.
#ifndef WEFT_TSAN  // it may keep a signal for a fiber that then parks
TEST_F(thread_wait, at_a_semaphore_is_ended_by_a_signal_handler) {
  static sem_t* semaphore = &monitor::make(false).semaphore;
  signal(SIGUSR1, [](int) { sem_post(semaphore); });
  constexpr int posts = scaled(2000);
  std::atomic<int> taken = 0;
  const pthread_t worker = pool->run(pthread_self);
  const std::jthread sender([&] {
    for (int sent = 0; sent < posts; ++sent) pthread_kill(worker, SIGUSR1), spin_until([&] { return taken > sent; });
  });
  fan_out(*pool, 4, [&](int id) {
    while (taken < posts) id == 0 ? void(taken += sem_wait(semaphore) == 0) : weft::run([] {});
  });
}
#endif

#ifndef WEFT_SANITIZED  // its locks don't survive a fork
TEST_F(thread_wait, is_ended_by_another_process) {
  monitor& at = monitor::make(true);
  sem_t* may_go = &monitor::make(true).semaphore;
  const pid_t child = fork();
  if (child == 0) sem_wait(may_go), at.set(pthread_cond_signal), sem_wait(may_go), sem_post(&at.semaphore), _exit(0);
  pool->run([&] {
    pthread_mutex_lock(&at.mutex);
    weft::go(sem_post, may_go);
    while (!at.is_set) EXPECT_EQ(pthread_cond_wait(&at.changed, &at.mutex), 0);
    pthread_mutex_unlock(&at.mutex);
    weft::go(sem_post, may_go);
    EXPECT_EQ(sem_wait(&at.semaphore), 0);
  });
  EXPECT_EQ(waitpid(child, nullptr, 0), child);
}
#endif

TEST_F(thread_wait, for_a_future_ends_with_its_value_or_its_time) {
  expect_both("1 1 7 8 9 10", [](scene& s) {
    std::array<std::promise<int>, 3> promises;
    auto set_soon = [&](int index) {
      auto future = promises.at(index).get_future();
      s.when_waiting([&, index] { promises.at(index).set_value(7 + index); });
      return future;
    };
    std::promise<int> unkept;
    const auto never_set = unkept.get_future();
    s.note(never_set.wait_for(1ms) == std::future_status::timeout);
    s.note(never_set.wait_until(std::chrono::system_clock::now() + 1ms) == std::future_status::timeout);
    s.say(std::to_string(set_soon(0).get()));
    auto steady = set_soon(1);
    s.say(std::to_string(steady.wait_for(1h) == std::future_status::ready ? steady.get() : 0));
    auto wall = set_soon(2);
    s.say(std::to_string(
        wall.wait_until(std::chrono::system_clock::now() + 1h) == std::future_status::ready ? wall.get() : 0));

    std::atomic<bool> may_end = false;
    auto on_a_thread = std::async(std::launch::async, [&] { return spin_until([&] { return may_end.load(); }), 10; });
    s.when_waiting([&] { may_end = true; });
    s.say(std::to_string(on_a_thread.get()));
    s.join();
  });
}

TEST_F(thread_wait, inside_a_packaged_task_parks) {
  std::packaged_task<int()> job([] { return this_fiber::sleep_for(1ms) ? 7 : 0; });
  int outcome = 0;
  fan_out(*pool, 2, [&, answer = job.get_future().share()](int id) { id == 0 ? void(outcome = answer.get()) : job(); });
  EXPECT_EQ(outcome, 7);
}

TEST_F(thread_wait, for_a_thread_gives_its_result) {
  expect_both("EDEADLK ETIMEDOUT 0 1 1", [](scene& s) {
    pthread_barrier_t both;
    pthread_barrier_init(&both, nullptr, 2);
    std::atomic<bool> may_end = false;
    pthread_t other{};
    auto await_flag = [](void* flag) {
      return spin_until([&] { return static_cast<std::atomic<bool>*>(flag)->load(); }), flag;
    };
    pthread_create(&other, nullptr, await_flag, &may_end);
    s.note_status(plain_build ? pthread_join(pthread_self(), nullptr) : EDEADLK);
    const timespec soon = from_now(1ms);
    s.note_status(pthread_timedjoin_np(other, nullptr, &soon));
    void* result = nullptr;
    s.when_waiting([&] { may_end = true; });
    s.note_status(pthread_join(other, &result));
    s.note(result == &may_end);

    std::atomic<int> leaders = 0;
    auto arrive = [&] { leaders += pthread_barrier_wait(&both) != 0; };
    s.when_waiting(arrive);
    arrive(), s.join();
    s.note(leaders);
  });
}

TEST_F(thread_wait, runs_its_full_course_whatever_interrupts) {
  monitor& at = monitor::make(false);
  auto waiter = spawn_parked(*pool, [&] {
    const weft::deadline passed(0s);
    return sem_wait(&at.semaphore);
  });
  waiter.cancel();
  pool->run([&] { sem_post(&at.semaphore); });
  EXPECT_EQ(waiter.get(), 0);
}

TEST(thread_wait_on_a_plain_thread, stays_a_cancellation_point_that_ends_with_the_mutex_held) {
  monitor& at = monitor::make(false);
  pthread_t waiter{};
  auto wait_for_ever = [](void* erased) -> void* {
    auto& own = *static_cast<monitor*>(erased);
    const std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t*)> held(&own.mutex, pthread_mutex_unlock);
    for (pthread_mutex_lock(&own.mutex);;) pthread_cond_wait(&own.changed, &own.mutex);
  };
  void* result = nullptr;
  pthread_create(&waiter, nullptr, wait_for_ever, &at);
  pthread_cancel(waiter), pthread_join(waiter, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
  EXPECT_EQ(pthread_mutex_trylock(&at.mutex), 0);
  pthread_mutex_unlock(&at.mutex);
}

TEST(thread_wait_in_a_simulation, gives_a_real_thread_its_time) {
  weft::simulate(1, [] {
    std::promise<int> answer;
    const std::jthread thread([&] { std::this_thread::sleep_for(5ms), answer.set_value(7); });
    EXPECT_EQ(answer.get_future().get(), 7);
  });
}

AT_EACH_WORKER_COUNT(thread_waits);

TEST_P(thread_waits, let_threads_and_fibers_wake_each_other) {
  constexpr int parties = 6, rounds = scaled(500);
  std::mutex lock;
  std::condition_variable moved_on;
  int step = 0;
  std::array<sem_t, parties> batons{};
  for (sem_t& each : batons) sem_init(&each, 0, &each == batons.data());
  auto take_part = [&](int id) {
    for (int round = 0; round < rounds; ++round) {
      std::unique_lock guard(lock);
      moved_on.wait(guard, [&] { return step % parties == id; });
      ++step, guard.unlock(), moved_on.notify_all();
    }
    for (int round = 0; round < rounds; ++round) sem_wait(&batons.at(id)), sem_post(&batons.at((id + 1) % parties));
  };
  {
    const std::jthread first(take_part, 0), second(take_part, 3);
    auto own = pool->spawn({.own_thread = true}, take_part, 5);
    fan_out(*pool, 3, [&](int id) { take_part(std::array{1, 2, 4}.at(id)); });
    own.get();
  }
  EXPECT_EQ(step, parties * rounds);
}

}  // namespace
