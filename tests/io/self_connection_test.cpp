// When nothing has a local port, Linux may give that very port to a client that connects to it.
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <fstream>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

/// Calls `body` on a thread with a network of its own, in which clients get the ports from 50000 to `last`.
void with_client_ports_up_to(int last, auto body) {
  if (geteuid() != 0) unshare(CLONE_NEWUSER);
  std::jthread([&] {
    if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "it needs a network namespace";
    ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
    const weft::detail::scoped_fd any(socket(AF_INET, SOCK_DGRAM, 0));
    if (ioctl(any.get(), SIOCSIFFLAGS, &loopback) != 0 ||
        !(std::ofstream("/proc/sys/net/ipv4/ip_local_port_range") << "50000 " << last << std::flush))
      GTEST_SKIP() << "it needs to set its network up";
    body();
  }).join();
}

TEST(a_client_of_a_stopped_server, is_refused_over_tcp_and_leaves_the_port_free) {
  with_client_ports_up_to(50'000, [] {
    std::vector<std::string> hosts{"127.0.0.1", "0.0.0.0", "", "127-0-0-1.127-0-0-2.test"};
    if (weft::tcp_listener::bind("[::1]:1")) hosts.insert(hosts.end(), {"::1", "::", "::ffff:127.0.0.1"});
    for (const std::string& host : hosts) {
      EXPECT_EQ(weft::tcp_stream::connect({host, 50'000}).error(), std::errc::connection_refused) << host;
      EXPECT_TRUE(weft::tcp_listener::bind(":50000")) << host;
    }
  });
}

TEST(a_client_of_a_stopped_server, gets_another_port_over_udp) {
  with_client_ports_up_to(50'001, [] {
    for (int round = 0; round < 100; ++round) {
      const auto client = weft::udp_socket::connect("127.0.0.1:50000").value();
      ASSERT_TRUE(weft::udp_socket::bind("127.0.0.1:50000"));
    }
  });
}

}  // namespace
