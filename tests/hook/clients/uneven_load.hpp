#pragma once

#include <string>

#include "tests/hook/stuck_neighbour.hpp"
#include "tests/support/harness.hpp"

/// `connect()` gives a function that sends a text to a server and returns what comes back. Some fibers hog their
/// worker, and all may change threads between calls, so that sockets are waited on in one epoll after another.
inline void expect_own_replies(weft::runtime& pool, const auto& connect) {
  fan_out(pool, 32, [&](int id) {
    dice random(id);
    auto echo = connect();
    for (int round = 0; round < (plain_build ? 100 : 10); ++round) {
      const std::string text = std::to_string(id * 1000 + round) + std::string(random.one_in(20) ? 200'000 : 1, 'x');
      ASSERT_TRUE(echo(text) == text) << "fiber " << id << ", round " << round;
      if (id % 8 == 0) spin_for(random.up_to(2ms));
      this_fiber::yield();
    }
  });
}

/// The same for one client, each of whose waits ends only if the call is moved to another thread.
inline void expect_own_replies_after_moves(const auto& connect) {
  weft::runtime pool(with_moves());
  pool.run([&] {
    auto echo = behind_stuck_fiber(connect);
    for (int round = 0; pool.stats().moved_calls < 10; ++round) {
      const std::string text = std::to_string(round) + std::string(round % 2 == 0 ? 200'000 : 1, 'x');
      ASSERT_TRUE(behind_stuck_fiber([&] { return echo(text); }) == text) << "round " << round;
    }
  });
}
