// What a round trip on one busy connection costs beside many idle ones, and the system calls that the server makes for
// it. Every client is in another process.
#include <benchmark/benchmark.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <weft/weft.hpp>

#include "bench/sockets/system_call_counts.hpp"
#include "examples/support/descriptor_limit.hpp"

namespace {

constexpr long batch = 10'000;
using message = std::array<char, 64>;

int connect_to(std::uint16_t port) {
  const sockaddr_in server{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  const int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  if (fd < 0 || connect(fd, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) std::abort();
  // A clean close would hold the port for a minute.
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

void round_trip(int fd) {
  message text{};
  const auto size = static_cast<ssize_t>(text.size());
  if (write(fd, text.data(), text.size()) != size || recv(fd, text.data(), text.size(), MSG_WAITALL) != size)
    std::abort();
}

/// Each idle connection is used once, so that its fiber is known to be parked. Each byte on `orders` asks for a batch.
[[noreturn]] void be_the_clients(std::uint16_t port, long idle, int orders) {
  for (long count = 0; count < idle; ++count) round_trip(connect_to(port));
  const int busy = connect_to(port);
  for (char order = 0; read(orders, &order, 1) == 1;) {
    for (long count = 0; count < batch; ++count) round_trip(busy);
    if (write(orders, &order, 1) != 1) break;
  }
  _exit(0);
}

void echo(weft::tcp_stream connection) {
  for (std::array<char, 1024> buffer; auto size = connection.read(buffer);)
    if (!connection.write_all(std::span(buffer).first(*size))) break;
}

void round_trip_beside(benchmark::State& state) {
  raise_descriptor_limit();
  auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
  std::array<int, 2> orders{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, orders.data()) != 0) std::abort();
  const pid_t clients = fork();
  if (clients == 0) close(orders[0]), be_the_clients(listener.local_address().port(), state.range(0), orders[1]);
  close(orders[1]);

  weft::task_group server;
  server.go([&] {
    while (auto client = listener.accept()) server.go(echo, std::move(*client));
  });
  auto run_batch = [&] {
    if (char order = 0; write(orders[0], &order, 1) != 1 || read(orders[0], &order, 1) != 1) std::abort();
  };
  run_batch();

  reset_system_call_counts();
  while (state.KeepRunningBatch(batch)) run_batch();
  auto per_request = [](long number) {
    return benchmark::Counter(static_cast<double>(system_call_count(number)), benchmark::Counter::kAvgIterations);
  };
  state.counters["reads"] = per_request(SYS_recvfrom);
  state.counters["writes"] = per_request(SYS_sendto);
  state.counters["epoll_ctl"] = per_request(SYS_epoll_ctl);
  close(orders[0]);
  waitpid(clients, nullptr, 0);
}

BENCHMARK(round_trip_beside)->ArgName("idle")->Arg(100)->Arg(1'000)->Arg(10'000)->UseRealTime()->MinTime(1);

}  // namespace
