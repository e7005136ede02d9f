#include <threads.h>

#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <shared_mutex>

#include "tests/hook/scripts.hpp"
#include "tests/support/dumps.hpp"

namespace {

struct under_thread_lock : on_any_workers {
  /// Only one fiber may be in here at a time.
  void nap_alone() {
    EXPECT_EQ(++inside, 1);
    const pid_t thread = gettid();
    naps % 2 == 0 ? usleep(100) : this_fiber::sleep_for(100us).has_value();
    this_fiber::yield();
    EXPECT_EQ(gettid(), thread);
    --inside;
    ++naps;
  }

  void expect_exclusion(const std::function<void()>& locked_nap, int expected_naps = 100) {
    naps = 0;
    std::jthread thread(locked_nap);
    auto on_own_thread = pool->spawn({.own_thread = true}, locked_nap);
    fan_out(*pool, 98, [&](int) {
      locked_nap();
      usleep(1);
    });
    thread.join(), on_own_thread.get();
    EXPECT_EQ(naps, expected_naps);
  }

  std::atomic<int> inside = 0, naps = 0;
};
INSTANTIATE_TEST_SUITE_P(, under_thread_lock, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(under_thread_lock, a_fiber_parks_and_exclusion_holds_among_fibers_and_threads) {
  std::mutex plain;
  std::recursive_mutex recursive;
  std::shared_mutex shared;
  expect_exclusion([&] { holding(plain), nap_alone(); });
  expect_exclusion([&] { holding(shared), nap_alone(); });
  expect_exclusion([&] {
    const std::lock_guard outer(recursive);
    recursive.lock(), recursive.unlock();
    nap_alone();
  });
  expect_exclusion([&] {
    while (!recursive.try_lock()) usleep(500);
    nap_alone(), recursive.unlock();
  });
  pthread_spinlock_t spin{};
  pthread_spin_init(&spin, 0);
  expect_exclusion([&] { pthread_spin_lock(&spin), nap_alone(), pthread_spin_unlock(&spin); });
}

TEST_P(under_thread_lock, an_initialiser_runs_once_and_alone) {
  std::once_flag flag;
  expect_exclusion([&] { std::call_once(flag, [&] { nap_alone(); }); }, 1);
}

TEST_P(under_thread_lock, the_next_caller_runs_its_own_function_when_call_once_has_failed) {
  std::once_flag flag;
  std::atomic<int> failures = 0;
  fan_out(*pool, 10, [&](int id) {
    try {
      std::call_once(flag, [id] { usleep(200), throw std::out_of_range(std::to_string(id)); });
    } catch (const std::out_of_range& error) {
      failures += error.what() == std::to_string(id);
    }
  });
  EXPECT_EQ(failures, 10);
}

// clang's TSan replaces the guards of statics.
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

using thread_lock = scripted;
using lock_call = std::function<int()>;

/// One way to take a lock, and the way to release it.
struct locking {
  lock_call lock, unlock;
};

/// As spawn_parked, for a fiber of the only worker. Under a lock that can't yield, but it can wait.
weft::task<> start_and_await_park(const std::function<void()>& body) {
  weft::event has_started;
  auto started = weft::spawn([&has_started, body] { has_started.set(), body(); });
  has_started.wait().value();
  return started;
}

void lock_unhooked(std::mutex& lock) {
  const weft::unhooked plain;
  const std::lock_guard guard(lock);
}

struct every_lock {
  every_lock() {
    pthread_spin_init(&spin, 0);
    mtx_init(&c11, mtx_timed | mtx_recursive);
    for (pthread_mutex_t* each : {&plain, &recursive, &checked}) {
      auto unlock = [=] { return pthread_mutex_unlock(each); };
      waiting.push_back({[=] { return pthread_mutex_lock(each); }, unlock});
      waiting.push_back({[=, this] { return pthread_mutex_timedlock(each, &wall_limit); }, unlock});
      waiting.push_back({[=, this] { return pthread_mutex_clocklock(each, CLOCK_MONOTONIC, &limit); }, unlock});
      trying.push_back({[=] { return pthread_mutex_trylock(each); }, unlock});
    }
    auto unlock = [this] { return pthread_rwlock_unlock(&rw); };
    waiting.push_back({[this] { return pthread_rwlock_wrlock(&rw); }, unlock});
    waiting.push_back({[this] { return pthread_rwlock_timedwrlock(&rw, &wall_limit); }, unlock});
    waiting.push_back({[this] { return pthread_rwlock_clockwrlock(&rw, CLOCK_MONOTONIC, &limit); }, unlock});
    trying.push_back({[this] { return pthread_rwlock_trywrlock(&rw); }, unlock});
    waiting.push_back({[this] { return pthread_spin_lock(&spin); }, [this] { return pthread_spin_unlock(&spin); }});
    trying.push_back({[this] { return pthread_spin_trylock(&spin); }, [this] { return pthread_spin_unlock(&spin); }});
    waiting.push_back({[this] { return mtx_lock(&c11); }, [this] { return mtx_unlock(&c11); }});
    waiting.push_back({[this] { return mtx_timedlock(&c11, &wall_limit); }, [this] { return mtx_unlock(&c11); }});
    trying.push_back({[this] { return mtx_trylock(&c11); }, [this] { return mtx_unlock(&c11); }});
  }

  pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                  checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
  pthread_spinlock_t spin{};
  mtx_t c11{};
  timespec wall_limit = from_now(1h), limit = from_now(1h, CLOCK_MONOTONIC);
  std::vector<locking> waiting, trying;
};

TEST_F(thread_lock, parks_the_next_fiber_however_it_is_taken) {
  const every_lock locks;
  for (const auto& [lock, unlock] : locks.waiting)
    pool->run([&, &lock = lock, &unlock = unlock] {
      std::string order;
      EXPECT_EQ(lock(), 0);
      auto next = start_and_await_park([&] { order += std::to_string(lock()), unlock(); });
      order += "first ";
      EXPECT_EQ(unlock(), 0);
      next.get();
      EXPECT_EQ(order, "first 0");
    });
  EXPECT_EQ(pool->stats().blocked_calls, 0);
}

TEST_F(thread_lock, refuses_another_fiber_of_the_same_thread_what_it_refuses_another_thread) {
  expect_both("EBUSY EBUSY EBUSY EBUSY EBUSY EPERM", [](scene& s) {
    for (const every_lock locks; const locking& way : locks.trying) {
      EXPECT_EQ(way.lock(), 0);
      s.beside([&] { s.note_status(way.lock()); });  // thrd_busy is EPERM's number
      EXPECT_EQ(way.unlock(), 0);
    }
  });
}

#ifndef WEFT_TSAN  // which objects to the misuse
TEST_F(thread_lock, reports_misuse_as_libc_does) {
  expect_both("0 0 0 EDEADLK EDEADLK EDEADLK EPERM EPERM EINVAL EINVAL EINVAL", [](scene& s) {
    every_lock locks;
    const timespec bad{0, -1};
    s.note_status(pthread_mutex_timedlock(&locks.checked, &bad));
    s.note_status(pthread_mutex_lock(&locks.recursive));
    s.note_status(pthread_rwlock_wrlock(&locks.rw));
    s.note_status(pthread_mutex_lock(&locks.checked));
    s.note_status(pthread_rwlock_wrlock(&locks.rw));
    s.note_status(pthread_rwlock_rdlock(&locks.rw));
    s.beside([&] {
      s.note_status(pthread_mutex_unlock(&locks.checked));
      s.note_status(pthread_mutex_unlock(&locks.recursive));
      s.note_status(pthread_mutex_timedlock(&locks.recursive, &bad));
      s.note_status(pthread_mutex_clocklock(&locks.plain, CLOCK_BOOTTIME, &locks.limit));
      s.note_status(pthread_rwlock_timedrdlock(&locks.rw, &bad));
    });
    pthread_mutex_unlock(&locks.checked), pthread_mutex_unlock(&locks.recursive), pthread_rwlock_unlock(&locks.rw);
  });
}
#endif

#ifndef WEFT_TSAN  // which lets no thread die with a mutex
TEST_F(thread_lock, that_is_robust_excludes_fibers_and_tells_of_a_dead_owner) {
  expect_both("0 ETIMEDOUT EOWNERDEAD ENOTRECOVERABLE ENOTRECOVERABLE", [](scene& s) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_t robust;
    pthread_mutex_init(&robust, &attributes);
    s.note_status(pthread_mutex_lock(&robust));
    s.beside([&, soon = from_now(1ms)] { s.note_status(pthread_mutex_timedlock(&robust, &soon)); });
    pthread_mutex_unlock(&robust);
    std::thread(pthread_mutex_lock, &robust).join();
    s.note_status(pthread_mutex_lock(&robust)), pthread_mutex_unlock(&robust);
    s.note_status(pthread_mutex_lock(&robust)), s.note_status(pthread_mutex_lock(&robust));
  });
}
#endif

TEST_F(thread_lock, reaches_a_fiber_that_spins_on_tries) {
  for (const every_lock locks; const locking& way : locks.trying)
    fan_out(*pool, 2, [&](int) {
      while (way.lock() != 0) continue;
      usleep(100), way.unlock();
    });
}

TEST_F(thread_lock, still_parks_fibers_after_one_has_left_a_signal_handler_by_a_jump) {
  static sigjmp_buf way_out;
  signal(SIGUSR1, [](int) { siglongjmp(way_out, 1); });
  pool->run([] { sigsetjmp(way_out, 1) == 0 && raise(SIGUSR1); });
  std::mutex lock;
  fan_out(*pool, 2, [&](int) { holding(lock), usleep(100); });
}

TEST_F(thread_lock, times_out_on_either_clock_and_never_early) {
  expect_both("ETIMEDOUT ETIMEDOUT ETIMEDOUT ETIMEDOUT ETIMEDOUT", [](scene& s) {
    every_lock locks;
    pthread_mutex_lock(&locks.recursive), pthread_rwlock_wrlock(&locks.rw);
    s.beside([&] {
      auto in_2ms = [&](clockid_t source, auto call) {
        const auto start = weft::clock::now();
        const timespec until = from_now(2ms, source);
        s.note_status(call(&until));
        EXPECT_GE(weft::clock::now() - start, 2ms);
      };
      in_2ms(CLOCK_REALTIME, [&](auto* at) { return pthread_mutex_timedlock(&locks.recursive, at); });
      in_2ms(CLOCK_MONOTONIC, [&](auto* at) { return pthread_mutex_clocklock(&locks.recursive, CLOCK_MONOTONIC, at); });
      in_2ms(CLOCK_REALTIME, [&](auto* at) { return pthread_rwlock_timedrdlock(&locks.rw, at); });
      in_2ms(CLOCK_MONOTONIC, [&](auto* at) { return pthread_rwlock_clockrdlock(&locks.rw, CLOCK_MONOTONIC, at); });
      in_2ms(CLOCK_REALTIME, [&](auto* at) { return pthread_rwlock_timedwrlock(&locks.rw, at); });
    });
    pthread_mutex_unlock(&locks.recursive), pthread_rwlock_unlock(&locks.rw);
  });
}

TEST_F(thread_lock, lets_all_readers_in_together_once_the_writer_has_left) {
  std::shared_mutex table;
  weft::wait_group all_inside(10);
  fan_out(*pool, 11, [&](int id) {
    if (id == 0) return holding(table), this_fiber::sleep_for(1ms).value();
    const std::shared_lock reading(table);
    all_inside.done(), all_inside.wait();
  });
}

TEST_F(thread_lock, goes_to_a_waiter_although_its_holder_takes_it_again_without_a_switch) {
  auto turns_until_other_gets = [&](auto& lock, auto others_guard) {
    std::atomic<bool> other_has_had_it = false;
    int turns = 0;
    fan_out(*pool, 2, [&](int id) {
      if (id == 1) return others_guard(lock), void(other_has_had_it = true);
      for (; !other_has_had_it; ++turns) holding(lock), usleep(1000);
    });
    return turns;
  };
  std::mutex plain;
  std::shared_mutex shared;
  EXPECT_LE(turns_until_other_gets(plain, [](auto& lock) { return std::unique_lock(lock); }), 10);
  EXPECT_LE(turns_until_other_gets(shared, [](auto& lock) { return std::shared_lock(lock); }), 10);
}

// The thread blocks on the inner lock, whose holder needs the worker. So a fiber that wants the outer one must park.
TEST_F(thread_lock, that_a_thread_holds_parks_a_fiber_if_that_thread_waits_for_another) {
  std::mutex outer, inner;
  std::atomic<bool> has_outer = false;
  weft::event may_go;
  auto holder = spawn_parked(*pool, [&] { holding(inner), may_go.wait().value(); });
  const std::jthread thread([&] { holding(outer), has_outer = true, holding(inner); });
  spin_until([&] { return has_outer.load(); });
  auto last = spawn_parked(*pool, [&] { const std::lock_guard guard(outer); });
  may_go.set();
  holder.get(), last.get();
}

// So an allocator's own mutexes never switch fibers.
TEST_F(thread_lock, keeps_the_thread_while_its_holder_runs) {
  std::mutex lock;
  std::atomic<bool> is_held = false;
  const std::jthread holder([&] { holding(lock), is_held = true, spin_for(30ms); });
  spin_until([&] { return is_held.load(); });
  EXPECT_FALSE(pool->run([&] { return switches_in([&] { const std::lock_guard guard(lock); }); }));
}

TEST_F(thread_lock, makes_way_even_in_an_unhooked_scope_for_a_holder_that_needs_the_thread) {
  std::mutex lock;
  pool->run([&] {
    lock.lock();
    auto next = start_and_await_park([&] { lock_unhooked(lock); });
    lock.unlock();
    next.get();
  });
}

TEST_F(thread_lock, makes_way_there_in_the_end_for_a_holder_that_waits_for_such_a_one) {
  std::mutex outer, inner;
  weft::event may_go;
  auto holder = spawn_parked(*pool, [&] { holding(inner), may_go.wait().value(); });
  auto between = spawn_parked(*pool, [&] { holding(outer), holding(inner); }, {.own_thread = true});
  auto last = spawn_parked(*pool, [&] { lock_unhooked(outer); });
  may_go.set();
  holder.get(), between.get(), last.get();
}

TEST(thread_lock_at_exit, does_not_hold_up_the_destructor_of_a_static) {
  auto exit_beside_holder = [](bool own_thread, bool on_fiber) {
    setenv("WEFT_WORKERS", "1", 1);
    static struct logger {
      ~logger() { const std::lock_guard guard(lock); }
      std::mutex lock;
    } log;
    weft::event is_held;
    weft::go({.own_thread = own_thread}, [&] { holding(log.lock), is_held.set(), usleep(20'000); });
    is_held.wait().value();
    on_fiber ? weft::run(std::exit, 7) : std::exit(7);
  };
  EXPECT_EXIT(exit_beside_holder(false, false), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(exit_beside_holder(true, false), testing::ExitedWithCode(7), "");
  if (!plain_build) return;  // TSan objects to the unlock of another's mutex
  EXPECT_EXIT(exit_beside_holder(false, true), testing::ExitedWithCode(7), "");
}

TEST_F(thread_lock, is_passed_on_by_a_thread_that_releases_it_inside_a_condition_variable) {
  std::mutex lock;
  std::condition_variable changed;
  weft::event may_go;
  bool is_done = false;
  const std::jthread thread = thread_parked([&] {
    std::unique_lock guard(lock);
    may_go.wait().value();
    changed.wait(guard, [&] { return is_done; });
  });
  auto next = spawn_parked(*pool, [&] { holding(lock), is_done = true, changed.notify_one(); });
  may_go.set();
  next.get();
}

TEST_F(thread_lock, may_be_released_in_any_order_and_past_the_limit_a_call_blocks) {
  std::array<pthread_spinlock_t, 70> locks{};  // TSan can't follow so many mutexes
  for (auto& each : locks) pthread_spin_init(&each, 0);
  auto parks = [&] {
    const auto before = pool->stats().blocked_calls;
    usleep(1);
    return pool->stats().blocked_calls == before;
  };
  pool->run([&] {
    for (std::size_t count = 1; count <= (plain_build ? locks.size() : 60); ++count) {
      pthread_spin_lock(&locks[count - 1]);
      EXPECT_EQ(parks(), count <= 64) << count;
    }
    for (std::size_t index = 0; index < (plain_build ? locks.size() : 60); ++index) pthread_spin_unlock(&locks[index]);
    EXPECT_TRUE(switches_in(this_fiber::yield));
  });
}

TEST_F(thread_lock, shows_in_a_dump_with_its_holder) {
  std::mutex lock;
  std::once_flag flag;
  weft::task_group all(*pool);
  all.go({.name = "holder"}, [&] { std::call_once(flag, [&] { holding(lock), this_fiber::sleep_for(1h); }); });
  all.go({.name = "locker"}, [&] { const std::lock_guard guard(lock); });
  all.go({.name = "second"}, [&] { std::call_once(flag, [] {}); });
  const std::string text = settled_dump_of(*pool), held = R"( \(0x[0-9a-f]+, held by fiber [0-9]+ "holder"\))";
  EXPECT_THAT(text, testing::ContainsRegex(R"("locker": parked in pthread_mutex_lock)" + held));
  EXPECT_THAT(text, testing::ContainsRegex(R"("second": parked in pthread_once)" + held));
}

#ifndef WEFT_SANITIZED  // a sanitizer may have a thread of its own
TEST(thread_locks, that_form_a_cycle_are_reported_as_a_deadlock) {
  std::mutex first, second;
  auto take_both = [](std::mutex* one, std::mutex* other) { holding(*one), usleep(1000), holding(*other); };
  auto cross = [&] {
    fan_out(*new weft::runtime({.workers = 1}), 2,
            [&](int id) { id ? take_both(&first, &second) : take_both(&second, &first); });
  };
  EXPECT_DEATH(cross(), "deadlock.*a cycle of 2 mutexes");
}
#endif

}  // namespace
