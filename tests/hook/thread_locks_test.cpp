#include <threads.h>

#include <mutex>
#include <shared_mutex>

#include "tests/hook/scripts.hpp"

namespace {

struct under_thread_lock : on_any_workers {
  /// Only one fiber may be in here at a time.
  void nap_alone() {
    EXPECT_EQ(++inside, 1);
    usleep(100);
    this_fiber::yield();
    --inside;
    ++naps;
  }

  void expect_exclusion(const std::function<void()>& locked_nap, int expected_naps = 100) {
    const auto blocked_before = pool->stats().blocked_calls;
    naps = 0;
    fan_out(*pool, 100, [&](int) {
      locked_nap();
      usleep(1);
    });
    EXPECT_EQ(naps, expected_naps);
    EXPECT_EQ(pool->stats().blocked_calls - blocked_before, expected_naps);
  }

  std::atomic<int> inside = 0, naps = 0;
};
INSTANTIATE_TEST_SUITE_P(, under_thread_lock, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(under_thread_lock, a_call_blocks_so_that_exclusion_holds) {
  std::mutex plain;
  std::recursive_mutex recursive;
  std::shared_mutex shared;
  expect_exclusion([&] { std::lock_guard{plain}, nap_alone(); });
  expect_exclusion([&] { std::lock_guard{shared}, nap_alone(); });
  expect_exclusion([&] {
    const std::lock_guard outer(recursive);
    recursive.lock(), recursive.unlock();
    nap_alone();
  });
}

TEST_P(under_thread_lock, an_initialiser_runs_once_and_alone) {
  std::once_flag flag;
  expect_exclusion([&] { std::call_once(flag, [&] { nap_alone(); }); }, 1);
}

// clang's TSan replaces the guards of statics, and its pthread_once lets no exception through.
#ifndef WEFT_TSAN
template <int Instance>
void initialise_static(const std::function<void()>& initialiser) {
  [[maybe_unused]] static const bool done = (initialiser(), true);
}

TEST_P(under_thread_lock, an_initialiser_that_throws_is_run_again_also_that_of_a_static) {
  auto fail_the_first_two = [&] {
    nap_alone();
    if (naps < 3) throw std::runtime_error("not yet");
  };
  auto ignoring_failure = [](auto call) {
    return [=] {
      try {
        call();
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
      }
    };
  };
  std::once_flag flag;
  const auto of_static = workers == 1   ? initialise_static<1>
                         : workers == 2 ? initialise_static<2>
                                        : initialise_static<8>;
  expect_exclusion(ignoring_failure([&] { std::call_once(flag, fail_the_first_two); }), 3);
  expect_exclusion(ignoring_failure([&] { of_static(fail_the_first_two); }), 3);
}
#endif

using thread_lock = on_workers<1>;

TEST_F(thread_lock, is_noticed_however_it_is_taken_and_not_when_taking_it_fails) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
  pthread_spinlock_t spin{};
  mtx_t c11{};
  pthread_spin_init(&spin, 0);
  mtx_init(&c11, mtx_timed);
  const timespec past{};
  auto blocks = [&] {
    const auto before = pool->stats().blocked_calls;
    usleep(1);
    return pool->stats().blocked_calls > before;
  };
  using call = std::function<int()>;
  auto check = [&](const call& unlock, const std::vector<call>& ways_to_lock) {
    for (const call& lock : ways_to_lock) {
      EXPECT_TRUE(lock() == 0 && blocks());
      EXPECT_TRUE(unlock() == 0 && !blocks());
    }
  };
  pool->run([&] {
    check([&] { return pthread_mutex_unlock(&mutex); },
          {[&] { return pthread_mutex_trylock(&mutex); }, [&] { return pthread_mutex_timedlock(&mutex, &past); },
           [&] { return pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &past); },
           [&] { return pthread_mutex_lock(&mutex) + (pthread_mutex_trylock(&mutex) != EBUSY); }});
    check([&] { return pthread_rwlock_unlock(&rw); },
          {[&] { return pthread_rwlock_rdlock(&rw); }, [&] { return pthread_rwlock_tryrdlock(&rw); },
           [&] { return pthread_rwlock_trywrlock(&rw); }, [&] { return pthread_rwlock_timedrdlock(&rw, &past); },
           [&] { return pthread_rwlock_timedwrlock(&rw, &past); }});
#ifndef WEFT_TSAN  // which doesn't know of these two, and would object to the unlock
    check([&] { return pthread_rwlock_unlock(&rw); },
          {[&] { return pthread_rwlock_clockrdlock(&rw, CLOCK_MONOTONIC, &past); },
           [&] { return pthread_rwlock_clockwrlock(&rw, CLOCK_MONOTONIC, &past); }});
#endif
    check([&] { return pthread_spin_unlock(&spin); },
          {[&] { return pthread_spin_lock(&spin); }, [&] { return pthread_spin_trylock(&spin); }});
    check([&] { return mtx_unlock(&c11); }, {[&] { return mtx_lock(&c11); }, [&] { return mtx_trylock(&c11); },
                                             [&] { return mtx_timedlock(&c11, &past); }});
    check([] { return funlockfile(stdout), 0; },
          {[] { return flockfile(stdout), 0; }, [] { return ftrylockfile(stdout); }});
  });
}

TEST_F(thread_lock, makes_a_read_wait_on_the_thread_and_give_what_it_would_have) {
  scene s;
  const auto link = s.tcp_pair();
  auto reader = pool->spawn([&] {
    std::mutex lock;
    const std::lock_guard guard(lock);
    return recv(link[0], s.buffer, 4, MSG_WAITALL);
  });
  spin_until([&] { return pool->stats().blocked_calls > 0; });
  for (const char* piece : {"ab", "cd"}) put(link[1], piece);
  EXPECT_EQ(reader.get(), 4);
  EXPECT_EQ(pool->stats().blocked_calls, 1);
}

TEST(a_weft_wait_under_a_thread_lock, is_misuse_only_if_it_parks_a_fiber) {
  std::mutex lock;
  auto sleep_locked = [&](auto span) { std::lock_guard{lock}, this_fiber::sleep_for(span); };
  sleep_locked(1ms);
  weft::runtime().run(sleep_locked, 0ms);
  EXPECT_DEATH(weft::runtime().spawn({.name = "careless"}, sleep_locked, 1h).get(),
               "careless.*a wait under a thread lock");
}

}  // namespace
