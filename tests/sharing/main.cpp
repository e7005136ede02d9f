// Prints how many cache lines move between workers for each operation of a server, as the workers grow in number.
// The requests are independent, apart from the one group that they are all in and the one event that stops them.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <weft/weft.hpp>

#include "tests/sharing/tally.hpp"

namespace {

using namespace std::chrono_literals;

constexpr std::size_t clients_of_a_worker = 8, operations = 8192;

struct server {
  weft::event stop;
  weft::task_group requests;
};

/// A connection, with a fiber at its other end that answers.
class client {
 public:
  explicit client(server& home) : home_(home) {
    auto [near, far] = weft::unix_stream::pair().value();
    socket_ = std::move(near);
    home.requests.go([peer = std::move(far)]() mutable {
      for (std::array<char, 16> bytes; peer.read(bytes) && peer.write_all("!");) continue;
    });
  }

  void spawn() {
    in_child([] {});
  }
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is an operation like the others.
  void sleep() { weft::this_fiber::sleep_for(1ms).value(); }
  void socket() {
    std::array<char, 16> bytes;
    socket_.write_all("?").value();
    socket_.read(bytes).value();
  }
  void select() { weft::select(weft::on_event(home_.stop), weft::on_timeout(1ms)).value(); }
  void request() {
    in_child([this] {
      sleep();
      socket();
      select();
    });
  }

 private:
  void in_child(auto body) {
    weft::event done;
    home_.requests.go([&] {
      body();
      done.set();
    });
    done.wait().value();
  }

  server& home_;
  weft::unix_stream socket_;
};

line_transfers count(std::size_t workers, void (client::*operation)()) {
  // Spares would stand in for the workers that wait for a CPU.
  return weft::runtime({.workers = workers, .spare_workers = 0}).run([&] {
    const std::size_t clients = workers * clients_of_a_worker;
    server home;
    weft::wait_group warm(static_cast<std::ptrdiff_t>(clients)), finished(static_cast<std::ptrdiff_t>(clients));
    start_tally();
    for (std::size_t started = 0; started < clients; ++started)
      home.requests.go([&] {
        client own(home);
        for (std::size_t round = 0; round < 4; ++round) (own.*operation)();
        warm.done();
        for (std::size_t round = 0; round < operations / clients; ++round) (own.*operation)();
        finished.done();
        home.stop.wait().value();
      });
    warm.wait();
    start_tally();
    finished.wait();
    const line_transfers counted = stop_tally();
    home.stop.set();
    home.requests.wait();
    return counted;
  });
}

// How often workers fall asleep is up to the kernel, and so one run can differ from the next several times over.
line_transfers median_count(std::size_t workers, void (client::*operation)()) {
  std::array<line_transfers, 9> runs;
  for (line_transfers& run : runs) run = count(workers, operation);
  std::ranges::sort(runs, {}, &line_transfers::all);
  return runs[runs.size() / 2];
}

}  // namespace

int main() {
  constexpr std::pair<const char*, void (client::*)()> rows[] = {{"spawn", &client::spawn},
                                                                 {"sleep", &client::sleep},
                                                                 {"socket", &client::socket},
                                                                 {"select", &client::select},
                                                                 {"request", &client::request}};
  std::puts(
      "Cache lines that move for each operation, and in brackets the moves of the busiest line: medians of nine "
      "runs.\n");
  std::puts("| operation | 4 workers | 16 | 64 | 64 / 4 |\n| --- | --: | --: | --: | --: |");
  for (const auto& [name, operation] : rows) {
    std::printf("| %s |", name);
    double first = 0, last = 0;
    for (const std::size_t workers : {4, 16, 64}) {
      const line_transfers counted = median_count(workers, operation);
      last = static_cast<double>(counted.all) / operations;
      if (workers == 4) first = last;
      std::printf(" %.2f (%.2f) |", last, static_cast<double>(counted.of_busiest_line) / operations);
    }
    std::printf(" %.1f |\n", last / first);
  }
}
