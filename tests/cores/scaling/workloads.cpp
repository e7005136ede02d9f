// Prints how many units of one workload end in a second. scaling.py runs it, on simulated cores and on real ones.
//
// usage: PROGRAM WORKLOAD WORKERS SEED [profile]
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <thread>
#include <weft/weft.hpp>

#include "tests/cores/cores.hpp"

namespace {

using namespace std::chrono_literals;
namespace this_fiber = weft::this_fiber;
using cores::work;

/// Times so many units of a workload that has warmed up, and ends the process. The simulation doesn't see these
/// std::atomics, so they cost nothing there.
class meter {
 public:
  meter(long workers, bool profiles) : workers_(workers), profiles_(profiles) {}

  /// Returns how many it will time. A workload that has collapsed is slow to simulate, so that one is cut short.
  long start(long units_for_each_worker, std::chrono::nanoseconds work_of_unit) {
    units_ = units_for_each_worker * std::max(workers_, 32L);
    longest_ = 4 * units_ * work_of_unit / workers_;
    warm_at_ = weft::clock::now() + 5ms + workers_ * 20us;  // sleeping workers wake one another in a chain
    return units_;
  }
  bool is_warm() const { return weft::clock::now() >= warm_at_; }

  void count() {
    if (counted_ == 0 && !is_warm()) return;
    const long before = counted_++;
    if (before == 0) {
      began_ = weft::clock::now();
      if (profiles_) cores::begin_profile();
    } else if (before % 64 == 0) {
      const auto took = weft::clock::now() - began_.load();
      if ((before < units_ && took < longest_) || has_ended_.exchange(true)) return;
      std::printf("%.0Lf\n", before / (took / 1.0s));
      if (profiles_) cores::print_profile();
      static_cast<void>(std::fflush(stdout));
      _exit(0);
    }
  }

 private:
  long workers_, units_ = 0;
  bool profiles_;
  std::chrono::nanoseconds longest_{};
  weft::clock::time_point warm_at_;
  std::atomic<weft::clock::time_point> began_;
  std::atomic<long> counted_ = 0;
  std::atomic<bool> has_ended_ = false;
};

// Each workload runs on a plain thread, and its fibers go on until the meter ends the process.
struct server {
  weft::runtime& pool;
  long workers;
  meter units;

  void requests() {
    weft::event stop;
    const long clients = 16 * workers;
    weft::wait_group connected(clients);
    weft::event begin;
    for (long client = 0; client < clients; ++client)
      pool.go([&] {
        auto ends = weft::unix_stream::pair().value();
        connected.done();
        begin.wait().value();
        for (std::array<char, 16> reply;; units.count()) {
          auto handler = weft::spawn([&] {
            work(10us);
            this_fiber::sleep_for(50us).value();
            ends.second.write_all("!").value();
          });
          ends.first.read(reply).value();
          handler.get();
          weft::select(weft::on_event(stop), weft::on_timeout(50us)).value();
        }
      });
    connected.wait();
    units.start(400, 10us);
    begin.set();
    stop.wait().value();
  }

  void start_jobs(long most_in_flight) {
    for (weft::semaphore room(most_in_flight);;)
      pool.go([this, permit = room.acquire().value()] { work(50us), units.count(); });
  }

  // It bounds its jobs by joining the oldest, so they share nothing but the scheduler.
  void acceptor() {
    units.start(300, 50us);
    pool.run([&] {
      for (std::deque<weft::task<void>> in_flight;;) {
        in_flight.push_back(weft::spawn([this] { work(50us), units.count(); }));
        if (std::ssize(in_flight) == 32 * workers) in_flight.front().get(), in_flight.pop_front();
      }
    });
  }

  void semaphore() {
    units.start(300, 50us);
    pool.run([&] { start_jobs(32 * workers); });
  }

  void threads() {
    units.start(300, 50us);
    std::array<std::jthread, 8> all;
    for (std::jthread& each : all) each = std::jthread([&] { start_jobs(32 * workers / std::ssize(all)); });
  }

  void branch(long leaves) {
    if (leaves == 1) return work(10us), units.count();
    auto left = weft::spawn([=, this] { branch(leaves / 2); });
    auto right = weft::spawn([=, this] { branch(leaves - leaves / 2); });
    left.get(), right.get();
  }

  // As many leaves are timed as a tree has, so the time includes one tree's start and one's end.
  void tree() {
    for (const long leaves = units.start(2048, 10us);;) pool.run([&] { branch(leaves); });
  }

  // Idle connections, each of which gets one request. Whenever one has been served, the next arrives.
  void trimmed() {
    const long in_flight = 8 * workers;
    std::deque<weft::event> arrivals(units.start(256, 10us) + 2 * in_flight);
    std::atomic<std::size_t> arrived = 0;
    const auto send_next = [&] {
      if (const std::size_t next = arrived++; next < arrivals.size()) arrivals[next].set();
    };
    std::vector<void*> deep_pages(arrivals.size() / 64);
    weft::wait_group connected(std::ssize(arrivals));
    for (std::size_t index = 0; index < arrivals.size(); ++index)
      pool.go([&, index] {
        if (index % 64 == 63) deep_pages[index / 64] = touch_deep_page();
        connected.done();
        arrivals[index].wait().value();
        work(10us), units.count(), send_next();
      });
    connected.wait();
    for (int looks = 0; std::ranges::any_of(deep_pages, is_resident); std::this_thread::sleep_for(500ms))
      if (++looks == 60) static_cast<void>(std::fputs("the stacks were not trimmed\n", stderr)), _exit(1);

    units.start(256, 10us);
    for (long first = 0; first < in_flight; ++first)
      pool.go([&] {
        while (!units.is_warm()) work(10us), this_fiber::yield();
        send_next();
      });
    weft::event().wait().value();
  }

  [[gnu::noinline]] static void* touch_deep_page() {
    const std::uintptr_t page = getpagesize();
    auto* const deep = static_cast<volatile char*>(__builtin_alloca(4 * page));
    deep[page] = 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(deep + page) / page * page);
  }

  static bool is_resident(void* page) {
    unsigned char state = 0;
    return mincore(page, 1, &state) == 0 && state & 1;
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, void (server::*)()> workloads{
      {"requests", &server::requests}, {"acceptor", &server::acceptor}, {"semaphore", &server::semaphore},
      {"tree", &server::tree},         {"threads", &server::threads},   {"trimmed", &server::trimmed}};
  if (argc < 4) return 2;
  const long workers = std::stol(argv[2]);
  return cores::run(std::stoull(argv[3]), [&] {
    server own{cores::start_runtime({.workers = workers}), workers, meter(workers, argc > 4)};
    (own.*workloads.at(argv[1]))();
    return 1;
  });
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
