// What holds for every hooked wait: interrupts, the thread, fairness, and turning the hook off.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <threads.h>

#include <csignal>
#include <map>
#include <mutex>

#include "runtime/src/fiber/fiber.hpp"
#include "tests/hook/programs/c_library.h"
#include "tests/hook/scripts.hpp"
#include "tests/support/sockets.hpp"

namespace {

using hooked_wait = on_workers<1>;
using ends = std::array<int, 2>;

/// Calls that would wait for ever.
std::vector<std::function<long()>> endless_calls(scene& s, const deaf_listener& deaf) {
  const int idle = s.unix_pair()[0], pipe = s.pipe()[0], full = s.unix_pair()[0], listener = s.listener();
  const int epoll = s.own(epoll_create1(0)), file = s.own(open("/proc/self/exe", O_RDONLY));
  while (send(full, s.buffer, sizeof s.buffer, MSG_DONTWAIT) > 0) continue;
  return {[=, &s] { return read(idle, s.buffer, 1); },
          [=, &s] { return read(pipe, s.buffer, 1); },
          [=, &s] { return recv(idle, s.buffer, 1, MSG_WAITALL); },
          [=] { return write(full, "x", 1); },
          [=] { return sendfile(full, file, nullptr, 1); },
          [=] { return accept(listener, nullptr, nullptr); },
          [&] { return scene::connect_to(s.own(socket(AF_INET, SOCK_STREAM, 0)), deaf.listener.native_handle()); },
          [=] { return poll(std::array{pollfd{idle, POLLIN, 0}}.data(), 1, -1); },
          [] { return select(0, nullptr, nullptr, nullptr, nullptr); },
          [=] { return epoll_wait(epoll, std::array<epoll_event, 1>{}.data(), 1, -1); }};
}

TEST_F(hooked_wait, is_failed_by_a_deadline_or_a_cancel_whether_it_parks_or_blocks) {
  scene s;
  const deaf_listener deaf;
  for (const auto& call : endless_calls(s, deaf))
    for (const bool under_lock : {false, true}) {
      auto error_of_call = [&] {
        if (under_lock) flockfile(stdin);
        const int error = call() == -1 ? errno : 0;
        if (under_lock) funlockfile(stdin);
        return error;
      };
      pool->run([&] {
        const weft::deadline limit(2ms);
        EXPECT_EQ(error_of_call(), ETIMEDOUT);
      });
      const auto blocked = pool->stats().blocked_calls;
      auto waiter = under_lock ? pool->spawn(error_of_call) : spawn_parked(*pool, error_of_call);
      spin_until([&] { return pool->stats().blocked_calls == blocked + under_lock; });
      waiter.cancel();
      EXPECT_EQ(waiter.get(), ECANCELED);
    }
}

TEST_F(hooked_wait, is_interrupted_only_if_it_has_to_wait_and_reports_what_it_has_moved) {
  scene s;
  const ends link = s.unix_pair();
  const std::string text = numbered(8 << 20);
  pool->run([&] {
    const weft::deadline passed(0s);
    const ssize_t sent = write(link[1], text.data(), text.size());
    EXPECT_EQ(sent, unread(link[0]));
    EXPECT_EQ(read(link[0], s.buffer, 9), 9);
    const weft::shield finishing;
    EXPECT_EQ(poll(nullptr, 0, 1), 0);
  });
}

TEST_F(hooked_wait, is_slowed_down_if_it_is_repeated_after_an_interrupt_but_still_hears_its_descriptor) {
  scene s;
  const ends link = s.unix_pair();
  pool->run([&] {
    const weft::deadline passed(0s);
    const auto writer = weft::spawn([&] { usleep(100'000), put(link[1], "x"); });
    int failures = 0;
    for (; read(link[0], s.buffer, 1) != 1; ++failures) EXPECT_EQ(errno, ETIMEDOUT);
    EXPECT_LT(failures, 1000);
  });
}

TEST_F(hooked_wait, is_not_slowed_down_when_one_connection_after_another_is_given_up) {
  scene s;
  std::vector<int> idle;
  while (idle.size() < 100) idle.push_back(s.unix_pair()[0]);
  pool->run([&] {
    const weft::deadline passed(0s);
    // The end of a time slice may bring a switch too, but no wait.
    const auto& wait = weft::detail::current_fiber().word;
    bool is_over = false;
    auto has_waited = weft::spawn([&] {
      while (!is_over && !wait.is_open()) this_fiber::yield();
      return !is_over;
    });
    this_fiber::yield();
    for (const int fd : idle) EXPECT_EQ(read(fd, s.buffer, 1), -1);
    is_over = true;
    EXPECT_FALSE(has_waited.get());
  });
}

TEST_F(hooked_wait, on_its_own_thread_is_failed_by_a_deadline_or_a_cancel) {
  scene s;
  const deaf_listener deaf;
  for (const auto& call : endless_calls(s, deaf)) {
    auto error_of_call = [&] { return call() == -1 ? errno : 0; };
    auto in_time = [&] {
      const weft::deadline limit(2ms);
      return error_of_call();
    };
    EXPECT_EQ(pool->spawn({.own_thread = true}, in_time).get(), ETIMEDOUT);
    auto waiter = spawn_parked(*pool, error_of_call, {.own_thread = true});
    waiter.cancel();
    EXPECT_EQ(waiter.get(), ECANCELED);
  }
  EXPECT_EQ(pool->stats().blocked_calls, 0);
}

TEST_F(hooked_wait, sleeps_park_and_run_their_full_time_whatever_interrupts) {
  constexpr timespec span{0, 20'000'000};
  auto until_on = [](clockid_t source) {
    const timespec until = from_now(21ms, source);
    return clock_nanosleep(source, TIMER_ABSTIME, &until, nullptr);
  };
  const std::vector<std::function<int()>> sleeps{[] { return sleep(1); },
                                                 [] { return usleep(20'000); },
                                                 [&] { return nanosleep(&span, nullptr); },
                                                 [&] { return thrd_sleep(&span, nullptr); },
                                                 [&] { return clock_nanosleep(CLOCK_BOOTTIME, 0, &span, nullptr); },
                                                 [&] { return until_on(CLOCK_MONOTONIC); },
                                                 [&] { return until_on(CLOCK_REALTIME); },
                                                 [] { return std::this_thread::sleep_for(20ms), 0; }};
  for (const auto& each : sleeps) {
    auto sleeper = pool->spawn([&] {
      const weft::deadline passed(0s);
      const auto start = weft::clock::now();
      EXPECT_TRUE(switches_in([&] { EXPECT_EQ(each(), 0); }));
      EXPECT_GE(weft::clock::now() - start, 20ms);
    });
    sleeper.cancel();
    sleeper.get();
  }
  pool->run([&] {
    const timespec bad{0, 1'000'000'000};
    EXPECT_EQ(nanosleep(&bad, nullptr) == -1 ? errno : 0, EINVAL);
    EXPECT_EQ(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &span, nullptr), EINVAL);
  });
}

TEST_F(hooked_wait, yields_now_and_then_if_it_could_have_waited_and_never_otherwise) {
  scene s;
  const ends link = s.unix_pair();
  const int zero = s.own(open("/dev/zero", O_RDONLY));
  put(link[1], numbered(10'000));
  auto reading = [&](int fd) {
    return [&, fd] {
      for (int i = 0; i < 1000; ++i) EXPECT_EQ(read(fd, s.buffer, 1), 1);
    };
  };
  pool->run([&] {
    EXPECT_TRUE(switches_in(reading(link[0])));
    EXPECT_FALSE(switches_in(reading(zero)));
    fcntl(link[0], F_SETFL, O_NONBLOCK);
    EXPECT_FALSE(switches_in(reading(link[0])));
  });
}

TEST_F(hooked_wait, is_libcs_own_in_an_unhooked_scope_which_a_generator_keeps_to_itself) {
  auto nap = [] { usleep(1000); };
  pool->run([&] {
    EXPECT_FALSE(switches_in([&] {
      const weft::unhooked plain;
      nap();
    }));
    weft::generator<bool> inner([&](auto& yield) {
      const weft::unhooked plain;
      for (;;) yield(switches_in(nap));
    });
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(inner.resume(), false);
      EXPECT_TRUE(switches_in(nap));
    }
  });
}

TEST(setting_hook, turns_the_hook_off_and_with_it_the_check_for_a_locked_stream) {
  setenv("WEFT_HOOK", " Off ", 1);
  weft::runtime({.workers = 1}).run([] {
    EXPECT_FALSE(switches_in([] { usleep(1000); }));
    flockfile(stdin);
    EXPECT_TRUE(this_fiber::sleep_for(1ms));
    funlockfile(stdin);
  });
  EXPECT_TRUE(weft::runtime({.workers = 1, .hook = true}).run([] { return switches_in([] { usleep(1000); }); }));
}

TEST_F(hooked_wait, does_not_park_in_a_signal_handler) {
  static ends link;
  static std::atomic<bool> in_handler;
  scene s;
  link = s.unix_pair();
  auto handler = +[](int) {
    in_handler = true;
    put(link[1], "x");
    in_handler = false;
  };
  const std::vector<std::function<void()>> ways_to_install{[&] { signal(SIGUSR1, handler); },
                                                           [&] { sysv_signal(SIGUSR1, handler); },
                                                           [] {
                                                             struct sigaction action{};
                                                             action.sa_flags = SA_SIGINFO;
                                                             action.sa_sigaction = [](int, siginfo_t* details, void*) {
                                                               in_handler = details->si_signo == SIGUSR1;
                                                               put(link[1], "x");
                                                               in_handler = false;
                                                             };
                                                             sigaction(SIGUSR1, &action, nullptr);
                                                           }};
  for (const auto& install : ways_to_install) {
    install();
    while (send(link[1], "x", 1, MSG_DONTWAIT) == 1) continue;
    pool->run([&] {
      const std::jthread reader([] {
        spin_until([] { return in_handler.load(); });
        std::this_thread::sleep_for(10ms);
        read_slowly(link[0], unread(link[0]));
      });
      EXPECT_FALSE(switches_in([] { raise(SIGUSR1); }));
      EXPECT_TRUE(switches_in([] { usleep(1000); }));
    });
  }
}

TEST(hooked_sigaction, gives_back_the_programs_own_handlers) {
  auto plain = +[](int) {};
  struct sigaction detailed{}, seen{};
  detailed.sa_flags = SA_SIGINFO;
  detailed.sa_sigaction = [](int, siginfo_t*, void*) {};
  EXPECT_EQ(signal(SIGUSR2, plain), SIG_DFL);
  EXPECT_EQ(sigaction(SIGUSR2, &detailed, &seen), 0);
  EXPECT_EQ(seen.sa_handler, plain);
  EXPECT_EQ(sigaction(SIGUSR2, nullptr, &seen), 0);
  EXPECT_EQ(seen.sa_sigaction, detailed.sa_sigaction);
  signal(SIGUSR2, SIG_IGN);
  EXPECT_EQ(signal(SIGUSR2, plain), SIG_IGN);
  EXPECT_EQ(signal(SIGUSR2, SIG_DFL), plain);
  for (const int bad : {-1, SIGKILL, 1000}) EXPECT_EQ(signal(bad, plain), SIG_ERR);
}

using hooked_fibers = on_workers<2>;

TEST_F(hooked_fibers, are_spread_over_the_workers_when_they_start_because_they_cannot_be_stolen_later) {
  scene s;
  const int idle = s.pipe()[0];
  std::map<pid_t, int> per_thread;
  std::vector<weft::task<>> readers;
  pool->run([&] {
    const weft::pin here;
    while (readers.size() < 100)
      readers.push_back(spawn_parked(*pool, [&] {
        const pid_t thread = gettid();
        EXPECT_EQ(read(idle, s.buffer, 1), -1);
        static std::mutex lock;
        holding(lock), ++per_thread[thread];
      }));
  });
  readers.clear();
  EXPECT_THAT(per_thread,
              ElementsAre(testing::Pair(testing::_, testing::Gt(10)), testing::Pair(testing::_, testing::Gt(10))));
}

TEST_F(hooked_fibers, that_are_handed_to_a_stuck_worker_are_rescued) {
  scene s;
  const int idle = s.pipe()[0];
  std::atomic<bool> is_stuck = false, is_over = false;
  const auto hog = pool->spawn([&] { is_stuck = true, spin_until([&] { return is_over.load(); }); });
  spin_until([&] { return is_stuck.load(); });
  std::vector<weft::task<ssize_t>> readers;
  while (readers.size() < 10) readers.push_back(spawn_parked(*pool, [&] { return read(idle, s.buffer, 1); }));
  EXPECT_GT(pool->stats().rescues, 0);
  is_over = true;
}

TEST(hooked_call_on_a_spare, keeps_that_thread_until_it_returns) {
  weft::runtime pool({.workers = 1, .spare_workers = 1});
  std::atomic<bool> is_stuck = false, may_go = false;
  auto hog = pool.spawn([&] { is_stuck = true, spin_until([&] { return may_go.load(); }); });
  spin_until([&] { return is_stuck.load(); });
  auto sleeper = spawn_parked(pool, [] {
    const pid_t thread = gettid();
    return usleep(1'300'000) == 0 && gettid() == thread;  // longer than a spare stays inactive
  });
  may_go = true;
  EXPECT_TRUE(sleeper.get());
}

using hooked_c_library = on_workers<4>;

TEST_F(hooked_c_library, always_sees_its_own_errno_under_uneven_load) {
  dice random;
  const int seed = random.below(1'000'000);
  fan_out(*pool, 32, [&](int id) {
    scene s;
    dice own_luck(seed + id);
    const int idle = s.unix_pair()[0];
    set_time_limit(idle, SO_RCVTIMEO, 100us);
    for (int round = 0; round < 10; ++round) {
      const pid_t thread = gettid();
      EXPECT_EQ(count_timeouts(idle, 5), 5);
      EXPECT_EQ(gettid(), thread);
      if (id % 4 == 0) spin_for(own_luck.below(2000) * 1us);
      this_fiber::yield();
    }
  });
}

}  // namespace
