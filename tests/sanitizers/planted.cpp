// A user's program. Its argument names the fault that is planted in it, or is "none".
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;

// Plain memory passes between fibers in each way that weft orders, and some is still held by a parked fiber at exit.
void no_fault() {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
  const weft::channel<std::unique_ptr<std::string>> notes(2);
  weft::mutex lock;
  std::vector<std::string> kept;
  weft::task_group all;
  for (int client = 0; client < 50; ++client) {
    auto near = weft::tcp_stream::connect(listener.local_address()).value();
    all.go([near = std::move(near)]() mutable { usleep(100), near.write_all("line\n").value(); });
    all.go([&notes, far = listener.accept().value()]() mutable {
      const std::string line = weft::buffered_reader(far).read_line(100).value();
      try {
        weft::blocking([&] { throw std::runtime_error(line); });
      } catch (const std::exception& error) {
        weft::this_fiber::sleep_for(100us);
        notes.send(std::make_unique<std::string>(error.what()));
      }
    });
    all.go([&] {
      weft::select(weft::on_timeout(1h), weft::on_recv(notes, [&](auto note) {
                     weft::generator<std::string> copies([&](auto& yield) { yield(**note), yield(**note); });
                     const std::lock_guard guard(lock);
                     kept.push_back(copies.resume().value());
                   }));
    });
  }
  all.wait();

  const weft::channel<int> is_parked;
  weft::go([is_parked] {
    const std::vector<int> held(1000);
    is_parked.send(1);
    weft::this_fiber::sleep_for(1h);
    std::printf("%p\n", static_cast<const void*>(held.data()));
  });
  std::printf("%zu lines\n", kept.size() * is_parked.recv().value());
}

[[gnu::noinline]] void planted_increment(int& count) { ++count; }

// They wait for each other without ordering anything, so that they are on two workers at once.
void race() {
  std::atomic<int> steps = 0;
  auto meet_at = [&](int step) {
    steps.fetch_add(1, std::memory_order_relaxed);
    while (steps.load(std::memory_order_relaxed) < step) continue;
  };
  int count = 0;
  weft::task_group both;
  both.go([&] { meet_at(2), planted_increment(count), meet_at(4), meet_at(6); });
  both.go([&] { meet_at(2), meet_at(4), planted_increment(count), meet_at(6); });
  both.wait();
}

void use_after_free() {
  auto owned = std::make_unique<int>();
  int* volatile borrowed = owned.get();
  weft::run([&] { owned.reset(); });
  planted_increment(*borrowed);
}

void use_after_return() {
  int* volatile borrowed = nullptr;
  weft::run([&] {
    int own = 0;
    borrowed = &own;
    weft::this_fiber::yield();
  });
  planted_increment(*borrowed);
}

[[gnu::noinline]] void planted_leak() {
  for (int count = 0; count < 10; ++count) planted_increment(*new int());
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> faults{{"none", no_fault},
                                                 {"race", race},
                                                 {"use-after-free", use_after_free},
                                                 {"use-after-return", use_after_return},
                                                 {"leak", planted_leak}};
  if (argc != 2) return 2;
  weft::run(faults.at(argv[1]));
}
