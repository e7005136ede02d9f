#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/hook/scripts.hpp"
#include "tests/support/harness.hpp"

namespace {

using a_lease_under_the_hook = on_workers<1>;

TEST_F(a_lease_under_the_hook, discards_its_object_after_a_call_was_interrupted) {
  std::array<int, 2> silent{};
  ASSERT_EQ(pipe(silent.data()), 0);
  pool->run([&] {
    int made = 0;
    weft::pool numbers(1, [&] { return ++made; });
    for (const weft::clock::duration span : {0ms, 2ms}) {
      const auto lease = numbers.acquire().value();
      const weft::deadline limit(span);
      char byte = 0;
      EXPECT_EQ(read(silent[0], &byte, 1), -1);
    }
    EXPECT_EQ(*numbers.acquire().value(), 3);
  });
  for (const int end : silent) close(end);
}

TEST_F(a_lease_under_the_hook, discards_its_object_after_a_socket_s_own_time_limit) {
  std::array<int, 2> link{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, link.data()), 0);
  set_time_limit(link[0], SO_RCVTIMEO, 2ms);
  set_time_limit(link[0], SO_SNDTIMEO, 2ms);
  pool->run([&] {
    int made = 0;
    weft::pool numbers(1, [&] { return ++made; });
    auto number_after = [&](auto call) {
      {
        const auto lease = numbers.acquire().value();
        call();
      }
      return *numbers.acquire().value();
    };
    const int epoll = epoll_create1(0);
    epoll_event event{};
    EXPECT_EQ(number_after([&] { EXPECT_EQ(epoll_wait(epoll, &event, 1, 2), 0); }), 1);
    close(epoll);
    std::vector<char> bytes(16 << 20);
    EXPECT_EQ(number_after([&] { EXPECT_EQ(recv(link[0], bytes.data(), 1, MSG_DONTWAIT), -1); }), 1);
    EXPECT_EQ(number_after([&] { EXPECT_EQ(read(link[0], bytes.data(), 1), -1); }), 2);
    EXPECT_EQ(number_after([&] { EXPECT_LT(write(link[0], bytes.data(), bytes.size()), std::ssize(bytes)); }), 3);
  });
  for (const int end : link) close(end);
}

}  // namespace
