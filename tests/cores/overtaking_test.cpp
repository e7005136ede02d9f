// A random mix of all that makes fibers ready, in which no fiber waits for a whole batch.
#include <map>
#include <random>

#include "tests/cores/on_cores.hpp"

namespace {

constexpr int jobs_of_batch = 5000;

struct most_overtaken {
  long after_read = 0, after_sleep = 0, after_yield = 0;
  double for_each_earlier_job = 0;
};

class random_mix {
 public:
  most_overtaken worst;

  void act(std::minstd_rand random) {
    constexpr std::array levels{priority::high, priority::normal, priority::normal, priority::background};
    std::optional<weft::pin> here;
    auto ends = weft::unix_stream::pair().value();
    const weft::channel<int> mail(1);
    weft::clock::time_point written;
    weft::task_group children;
    children.go([&] {
      while (mail.recv()) take_turn(), ends.second.write_all("!").value(), written = weft::clock::now();
    });
    for (int step = 0; step < 100; ++step) {
      auto ready = weft::clock::now();
      switch (random() % 9) {
        case 0:
          here ? here.reset() : void(here.emplace());
          break;
        case 1:
          this_fiber::set_priority(levels.at(random() % levels.size()));
          break;
        case 2:
          children.go({.child_first = random() % 2 == 0}, job());
          break;
        case 3:
          weft::spawn(job()).get();
          break;
        case 4:
          if (random() % 20 == 0 && batches_++ < 2) queue_batch(children);
          break;
        case 5:
          this_fiber::yield();
          raise_to(worst.after_yield, take_turn(ready));
          break;
        case 6: {
          std::array<char, 8> bytes;
          written = weft::clock::time_point::max();
          mail.send(1).value(), ends.first.read(bytes).value();
          raise_to(worst.after_read, take_turn(written));
          break;
        }
        default:
          ready += random() % 500 * 1us;
          this_fiber::sleep_until(ready).value();
          raise_to(worst.after_sleep, take_turn(ready));
      }
    }
    mail.close();
    children.wait();
  }

 private:
  /// Returns how many turns others of its priority have had on this thread since the fiber was ready.
  long take_turn(weft::clock::time_point ready = {}) {
    auto& earlier = turns_[{current_thread(), this_fiber::get_priority()}];
    const long overtaken = earlier.end() - std::ranges::lower_bound(earlier, ready);
    earlier.push_back(weft::clock::now());
    work(10us);
    return overtaken;
  }

  std::function<void()> job() {
    return [this, place = ++unstarted_, ready = weft::clock::now()] {
      --unstarted_;
      raise_to(worst.for_each_earlier_job, static_cast<double>(take_turn(ready)) / place);
    };
  }

  // A fiber of its own queues it, because a producer may be made to wait for its batch.
  void queue_batch(weft::task_group& children) {
    unstarted_ += jobs_of_batch;
    children.go([&] {
      for (int each = 0; each < jobs_of_batch; ++each) children.go([this] { --unstarted_, take_turn(); });
    });
  }

  std::map<std::pair<pthread_t, priority>, std::vector<weft::clock::time_point>> turns_;
  long unstarted_ = 0, batches_ = 0;
};

struct overtaking : on_cores {};
ON_SIMULATED_CORES(overtaking);

TEST_P(overtaking, is_bounded_in_any_mix) {
  for (int round = 0; round < 3; ++round) {
    const most_overtaken worst = simulate([&] {
      random_mix mix;
      fan_out(10 + 2 * workers, [&](int actor) {
        std::seed_seq seeds{static_cast<int>(seed_of_cores()), round, actor};
        mix.act(std::minstd_rand(seeds));
      });
      return mix.worst;
    });
    EXPECT_LT(worst.after_read, jobs_of_batch / 5);
    EXPECT_LT(worst.after_sleep, jobs_of_batch / 5);
    EXPECT_LT(worst.after_yield, jobs_of_batch / 5);
    EXPECT_LT(worst.for_each_earlier_job, jobs_of_batch / 5);
  }
}

}  // namespace
