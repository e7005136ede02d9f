// Four workers behind a short queue. When it is full the producer waits, so a backlog can't eat the memory.
#include <atomic>
#include <cstdio>
#include <weft/weft.hpp>

using namespace std::chrono_literals;

int main() {
  const weft::channel<int> jobs(8);
  std::atomic<int> done = 0, sum = 0;

  weft::task_group workers;
  for (int i = 0; i < 4; ++i)
    workers.go([&] {
      for (const int job : jobs) {
        weft::this_fiber::sleep_for(2ms);  // stands for a call to a slow service
        sum += job;
        ++done;
      }
    });

  for (int job = 1; job <= 100; ++job) jobs.send(job);
  jobs.close();  // the workers finish what is queued, and then their loops end
  workers.wait();
  std::printf("%d jobs done, sum %d\n", done.load(), sum.load());
}
