#include <sstream>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using weft::result;
using weft::tcp_stream;

AT_EACH_WORKER_COUNT(dormant_jobs);

void await_dormant(weft::runtime& pool, std::size_t count) {
  spin_until([&] { return pool.stats().dormant_jobs == count; });
}

/// Passes on why a job started, and after a success what it could read.
struct reports {
  auto reader() const {
    return [to = texts](auto socket, result<void> why) {
      const weft::shield despite_cancel;
      to.send(why ? read_text(socket) : why.error().message()).value();
    };
  }
  auto sleeper() const {
    return [to = texts](result<void> why) { to.try_send(why ? "on time" : why.error().message()).value(); };
  }
  std::string next() const { return texts.recv().value(); }

  weft::channel<std::string> texts{1000};
};

std::string text_of(std::errc code) { return std::make_error_code(code).message(); }

TEST_P(dormant_jobs, start_for_data_an_end_or_their_limit) {
  weft::task_group group(*pool);
  // From a plain thread, a job has to be queued before it can lie down.
  on_fiber_and_thread([&] {
    const reports seen;
    connection later, early, ending, silent;
    group.go_when_readable(std::move(later.near), seen.reader());
    await_dormant(*pool, 1);
    later.far.write_all("later").value();
    EXPECT_EQ(seen.next(), "later");

    early.far.write_all("early").value();
    group.go_when_readable(std::move(early.near), 0s, seen.reader());
    EXPECT_EQ(seen.next(), "early");

    group.go_when_readable(std::move(ending.near), 1h, seen.reader());
    ending.far.close();
    EXPECT_EQ(seen.next(), "[" + make_error_code(weft::errc::closed).message() + "]");

    const auto start = weft::clock::now();
    group.go_when_readable(std::move(silent.near), 5ms, seen.reader());
    EXPECT_EQ(seen.next(), text_of(timed_out));
    group.go_after(5ms, seen.sleeper());
    EXPECT_EQ(seen.next(), "on time");
    EXPECT_GE(weft::clock::now() - start, 10ms);

    group.go_when_readable(tcp_stream(), seen.reader());
    EXPECT_EQ(seen.next(), text_of(std::errc::bad_file_descriptor));
    group.wait();
  });
}

TEST_P(dormant_jobs, see_data_that_an_earlier_read_has_left) {
  const reports seen;
  connection link;
  auto first = spawn_parked(*pool, [&] {
    std::array<char, 2> start;
    link.near.read_exact(start).value();
    weft::go_when_readable(std::move(link.near), seen.reader());
  });
  link.far.write_all("a rest").value();
  EXPECT_EQ(seen.next(), "rest");
}

TEST_P(dormant_jobs, have_no_stack_and_count_as_live) {
  constexpr std::size_t count = 1000;
  const reports seen;
  pool->run([&] {
    for (std::size_t made = 0; made < count; ++made) weft::go_after(1h, seen.sleeper());
  });
  EXPECT_EQ(pool->stats().dormant_jobs, count);
  EXPECT_EQ(pool->stats().live_fibers, count);
  EXPECT_LE(pool->stats().stacks, 1);
  pool.reset();
  for (std::size_t ended = 0; ended < count; ++ended) ASSERT_EQ(seen.next(), text_of(canceled));
}

TEST_P(dormant_jobs, are_started_by_a_cancel_of_their_group_or_its_deadline) {
  on_fiber_and_thread([&] {
    const reports seen;
    for (const std::errc reason : {canceled, timed_out}) {
      connection link;
      std::optional<weft::deadline> limit(std::in_place, 1h);
      weft::task_group group(*pool);
      group.go_when_readable(std::move(link.near), seen.reader());
      group.go_after(1h, seen.sleeper());
      await_dormant(*pool, 2);
      limit->reset(30min);  // which wakes them, and they lie down again
      reason == canceled ? group.cancel() : limit->reset(1ms);
      group.go_after(1h, seen.sleeper());
      limit.reset();
      group.wait();
      for (int count = 0; count < 3; ++count) EXPECT_EQ(seen.next(), text_of(reason));
    }
  });
  EXPECT_EQ(pool->stats().live_fibers, 0);
}

TEST_P(dormant_jobs, run_once_however_data_a_limit_and_a_cancel_race) {
  dice random;
  pool->run([&] {
    for (int round = 0; round < scaled(2000); ++round) {
      auto [near, far] = weft::unix_stream::pair().value();
      int runs = 0;
      weft::task_group group;
      group.go_when_readable(std::move(near), random.up_to(100us), [&](weft::unix_stream woken, result<void> why) {
        const weft::shield despite_cancel;
        EXPECT_TRUE(why ? read_text(woken) == "x" : why.error() == timed_out || why.error() == canceled);
        ++runs;
      });
      auto writer =
          weft::spawn([&to = far, delay = random.up_to(100us)] { spin_for(delay), static_cast<void>(to.write("x")); });
      this_fiber::sleep_for(random.up_to(100us));
      group.cancel();
      group.wait();
      ASSERT_EQ(runs, 1);
    }
  });
}

TEST_P(dormant_jobs, take_the_options_of_a_fiber) {
  weft::task_group group(*pool);
  for (const bool own_thread : {false, true})
    group.go_after({.name = "later", .stack_size = 2 << 20, .priority = weft::priority::high, .own_thread = own_thread},
                   1ms, [own_thread](result<void> why) {
                     EXPECT_TRUE(why);
                     EXPECT_EQ(this_fiber::name(), "later");
                     EXPECT_GT(this_fiber::stack_left(), 1 << 20);
                     EXPECT_EQ(this_fiber::get_priority(), weft::priority::high);
                     std::array<char, 16> name{};
                     pthread_getname_np(pthread_self(), name.data(), name.size());
                     EXPECT_EQ(std::isdigit(name[5]) || std::string_view(name.data()).starts_with("weft-spare"),
                               !own_thread);
                   });
  group.wait();
  EXPECT_THROW(group.go_after({.stack_size = 1}, 1ms, [](result<void>) {}), std::invalid_argument);
  group.go_after(0s, [](result<void>) { throw std::runtime_error("late"); });
  EXPECT_THROW(group.wait(), std::runtime_error);
}

TEST_P(dormant_jobs, show_in_a_dump) {
  weft::task_group group(*pool);
  weft::tcp_listener listener = listen_on_loopback();
  const std::string number = std::to_string(listener.native_handle());
  group.go_when_readable({.name = "door"}, std::move(listener), [](weft::tcp_listener, result<void>) {});
  // One spawn site, however the compiler would like to unroll it.
  for (std::atomic<int> count = 0; count < 5; ++count) group.go_after(1h, [](result<void>) {});
  await_dormant(*pool, 6);
  std::ostringstream text;
  pool->dump(text);
  EXPECT_THAT(text.str(),
              AllOf(HasSubstr("6 not started"), HasSubstr("5 fibers: not started, waiting for a time\n    spawned by"),
                    HasSubstr("1 fiber: not started, waiting for a socket\n  \"door\" (descriptor " + number +
                              ")\n    spawned by")));
}

TEST(a_dormant_job, is_woken_ahead_of_a_batch_of_jobs) {
  constexpr int batch = 100'000;
  int started = 0, started_before = batch;
  weft::runtime({.workers = 1}).run([&] {
    weft::task_group group;
    for (int count = 0; count < batch; ++count) group.go([&] { ++started; });
    group.go_after(0s, [&](result<void>) { started_before = started; });
    group.wait();
  });
  EXPECT_LT(started_before, 1000);
}

TEST(a_dormant_job, outlives_the_spare_that_it_lay_down_on) {
  weft::runtime pool({.workers = 1, .spare_workers = 1});
  const reports seen;
  connection link;
  std::atomic<bool> is_stuck = false, is_down = false;
  pool.go([&] { is_stuck = true, spin_until([&] { return is_down.load(); }); });
  spin_until([&] { return is_stuck.load(); });
  pool.run([&] { weft::go_when_readable(std::move(link.near), 1h, seen.reader()), is_down = true; });
  spin_until([&] { return pool.stats().spares.threads == 0; });
  await_dormant(pool, 1);
  EXPECT_EQ(pool.stats().live_fibers, 1);
  link.far.write_all("still here").value();
  EXPECT_EQ(seen.next(), "still here");
}

TEST(a_dormant_job, goes_by_the_time_of_a_simulation) {
  weft::simulate(1, [] {
    const auto start = weft::clock::now();
    std::vector<weft::clock::duration> times;
    weft::task_group group;
    for (const auto delay : {2h, 1h})
      group.go_after(delay, [&](result<void>) { times.push_back(weft::clock::now() - start); });
    group.wait();
    EXPECT_THAT(times, ElementsAre(1h, 2h));
  });
}

}  // namespace
