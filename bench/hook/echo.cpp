// The yardstick's `echo`, on weft's own sockets and on blocking ones with plain read and write.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <weft/weft.hpp>

namespace {

constexpr int pairs = 100, rounds = 500;
constexpr std::size_t message_size = 64;
using buffer = std::array<char, 1024>;

class own_socket {
 public:
  explicit own_socket(weft::tcp_stream stream) : stream_(std::move(stream)) {}
  std::size_t receive(std::span<char> into) { return stream_.read(into).value_or(0); }
  bool send(std::string_view from) { return stream_.write_all(from).has_value(); }

 private:
  weft::tcp_stream stream_;
};

class plain_socket {
 public:
  explicit plain_socket(const weft::tcp_stream& stream) : fd_(dup(stream.native_handle())) { fcntl(fd_, F_SETFL, 0); }
  plain_socket(plain_socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~plain_socket() {
    if (fd_ >= 0) close(fd_);
  }
  std::size_t receive(std::span<char> into) const {
    return static_cast<std::size_t>(std::max(read(fd_, into.data(), into.size()), 0L));
  }
  bool send(std::string_view from) const { return write(fd_, from.data(), from.size()) == std::ssize(from); }

 private:
  int fd_;
};

void serve(auto connection) {
  buffer text;
  while (const std::size_t size = connection.receive(text))
    if (!connection.send({text.data(), size})) break;
}

void make_round_trips(auto& connection) {
  buffer text{};
  for (int round = 0; round < rounds; ++round) {
    text[0] = static_cast<char>(round);
    if (!connection.send({text.data(), message_size})) std::abort();
    text[0] = static_cast<char>(~round);
    if (connection.receive(text) != message_size || text[0] != static_cast<char>(round)) std::abort();
  }
}

template <class Socket>
void echo(benchmark::State& state) {
  weft::runtime pool({.workers = static_cast<std::size_t>(state.range(0))});
  auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
  std::vector<Socket> clients;
  while (clients.size() < pairs) {
    clients.emplace_back(weft::tcp_stream::connect(listener.local_address()).value());
    pool.go(serve<Socket>, Socket(listener.accept().value()));
  }
  while (state.KeepRunningBatch(pairs * rounds))
    pool.run([&] {
      weft::task_group all;
      for (Socket& client : clients) all.go([&] { make_round_trips(client); });
      all.wait();
    });
}

BENCHMARK(echo<own_socket>)->ArgName("workers")->Arg(1)->Arg(2)->UseRealTime();
BENCHMARK(echo<plain_socket>)->ArgName("workers")->Arg(1)->Arg(2)->UseRealTime();

}  // namespace
