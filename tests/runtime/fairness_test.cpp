// Whatever one fiber does, the others get their turn. A failure here is a hang.
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "runtime/src/fiber/fiber.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

struct starvation : on_workers<1> {
  /// Starts a sleeper, a socket's reader and a fiber from outside once `hog` is under way.
  template <class Hog>
  void expect_others_run_beside(Hog hog) {
    connection link;
    std::atomic<bool> hogging = false;
    auto sleeper = pool->spawn([&] {
      while (!hogging) this_fiber::sleep_for(1ms);
      return this_fiber::sleep_for(1ms).has_value();
    });
    auto reader = spawn_parked(*pool, [&] { return read_text(link.near); });
    auto busy = pool->spawn([&] {
      hogging = true;
      hog();
    });
    spin_until([&] { return hogging.load(); });

    EXPECT_TRUE(sleeper.get());
    link.far.write_all("turn").value();
    EXPECT_EQ(reader.get(), "turn");
    EXPECT_EQ(pool->run([] { return 7; }), 7);
    EXPECT_FALSE(busy.done());
    stop = true;
    busy.get();
  }

  std::atomic<bool> stop = false;
};

TEST_F(starvation, spares_those_beside_a_channel_ping_pong) {
  expect_others_run_beside([&] {
    const weft::channel<int> ping, pong;
    auto partner = weft::spawn([&] {
      for (const int ball : ping) pong.send(ball);
    });
    while (!stop) EXPECT_TRUE(ping.send(1) && pong.recv());
  });
}

TEST_F(starvation, spares_those_beside_a_yield_loop) {
  expect_others_run_beside([&] {
    while (!stop) this_fiber::yield();
  });
}

TEST_F(starvation, spares_those_beside_a_checkpoint_loop) {
  expect_others_run_beside([&] {
    while (!stop && this_fiber::checkpoint()) spin_for(100us);
  });
}

TEST_F(starvation, spares_those_beside_a_loop_whose_waits_never_park) {
  expect_others_run_beside([&] {
    for (weft::mutex lock; !stop;) const std::lock_guard guard(lock);
  });
}

void spawn_next(weft::wait_group& chain, const std::atomic<bool>& stop) {
  if (!stop) chain.go(spawn_next, std::ref(chain), std::cref(stop));
}

TEST_F(starvation, spares_those_beside_a_chain_of_spawns) {
  expect_others_run_beside([&] {
    weft::wait_group chain;
    spawn_next(chain, stop);
    chain.wait();
  });
}

TEST_F(starvation, spares_those_beside_a_loop_of_children_that_run_first) {
  expect_others_run_beside([&] {
    while (!stop) weft::go({.child_first = true}, [] {});
  });
}

TEST_F(starvation, spares_those_beside_a_reader_of_a_socket_that_is_always_full) {
  connection link;
  const std::jthread writer([&] { flood(link.far); });
  expect_others_run_beside([&] {
    for (std::array<char, 1> byte; !stop;) link.near.read(byte).value();
  });
  link.far.close();
}

/// Has its successor queued from outside before it ends, so the worker never sleeps and never has two fibers.
void trickle(weft::runtime& pool, const std::function<bool()>& go_on) {
  if (!go_on()) return;
  weft::detail::fiber& self = weft::detail::current_fiber();
  auto* const host = std::exchange(self.host, nullptr);  // which makes it pass for a plain thread
  pool.go([&] { trickle(pool, go_on); });
  self.host = host;
}

TEST_F(starvation, spares_a_sleeper_beside_a_trickle_of_fibers_from_outside) {
  auto due = weft::clock::time_point::max();
  int turns_past_due = 0;
  std::function<bool()> each_turn = [&] { return turns_past_due += weft::clock::now() > due, !stop; };
  pool->run([&] {
    weft::go([&] { trickle(*pool, each_turn); });
    for (int round = 0; round < 20; ++round) {
      turns_past_due = 0;
      this_fiber::sleep_until(due = weft::clock::now() + 1ms);
      EXPECT_LT(turns_past_due, 200);
    }
    stop = true;
  });
  pool.reset();
}

struct stuck_worker : on_workers<2> {
  /// `stick` keeps its worker until `left` is zero; the eventfd counts down with it.
  template <class Stick>
  void expect_rescue_from(Stick stick) {
    connection alarm, link;
    const weft::channel<int> mail;
    std::atomic<bool> stuck = false, settled = false, occupied = false;
    auto ran = [&] { --left, eventfd_write(finished, 1); };

    // With the other worker occupied, all four park on the same one.
    auto occupier = pool->spawn([&] {
      occupied = true;
      spin_until([&] { return settled.load(); });
    });
    spin_until([&] { return occupied.load(); });
    auto sleeper = spawn_parked(*pool, [&] {
      while (!stuck) this_fiber::sleep_for(100ms);
      ran();
    });
    auto reader = spawn_parked(*pool, [&] { read_text(link.near), ran(); });
    auto receiver = spawn_parked(*pool, [&] { mail.recv().value(), ran(); });
    auto hog = spawn_parked(*pool, [&] {
      read_text(alarm.near);
      EXPECT_TRUE(mail.try_send(1));
      stuck = true;
      stick();
    });
    settled = true;
    occupier.get();
    await_full_idle(*pool);

    alarm.far.write_all("!").value();
    spin_until([&] { return stuck.load(); });
    link.far.write_all("!").value();
    hog.get();
    EXPECT_EQ(left, 0);
    EXPECT_GE(pool->stats().rescues, 1);
  }

  void SetUp() override { finished = eventfd(0, EFD_SEMAPHORE); }
  void TearDown() override { close(finished), with_runtime::TearDown(); }

  std::atomic<int> left = 3;
  int finished = -1;
};

TEST_F(stuck_worker, strands_nothing_while_it_spins) {
  expect_rescue_from([&] { spin_until([&] { return left == 0; }); });
}

TEST_F(stuck_worker, strands_nothing_while_it_sits_in_a_system_call) {
  expect_rescue_from([&] {
    for (std::uint64_t one = 0; left > 0;) syscall(SYS_read, finished, &one, sizeof one);
  });
}

TEST_F(stuck_worker, strands_nothing_when_the_other_is_busy) {
  std::atomic<bool> woke = false;
  fan_out(*pool, 2, [&](int role) {
    if (role == 0) {
      while (!woke) this_fiber::yield();
    } else {
      auto sleeper = spawn_parked(*pool, [&] { woke = this_fiber::sleep_for(200ms).has_value(); });
      spin_until([&] { return woke.load(); });
    }
  });
}

}  // namespace
