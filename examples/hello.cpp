// A thousand fibers sleep at once, so together they take as long as one.
#include <atomic>
#include <cstdio>
#include <weft/weft.hpp>

using namespace std::chrono_literals;

int main() {
  std::atomic<int> rested = 0;
  weft::wait_group everyone;
  for (int i = 0; i < 1000; ++i) {
    everyone.add();
    weft::go([&] {
      weft::this_fiber::sleep_for(100ms);  // parks the fiber; its thread runs the others
      ++rested;
      everyone.done();
    });
  }
  everyone.wait();
  std::printf("%d fibers slept for 100 ms each, on %zu threads\n", rested.load(),
              weft::current_runtime().stats().workers.size());
}
