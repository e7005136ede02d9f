// Channels, selects, locks and timers.
#include <mutex>
#include <shared_mutex>

#include "tests/stress/scene.hpp"

namespace {

constexpr int turns = 20;
constexpr int sum_of_turns = turns * (turns + 1) / 2;

weft::channel<int> any_channel(stage& here) {
  constexpr std::array<std::size_t, 4> capacities{0, 1, 5, weft::unbounded};
  return insist([&] { return weft::channel<int>(capacities[here.random.below(capacities.size())]); });
}

void many_to_many(stage& here) {
  const weft::channel<int> numbers = any_channel(here);
  const int senders = 1 + here.random.below(4);
  std::atomic<int> sending = senders, total = 0;
  here.play(senders + 1 + here.random.below(4), [&](stage& own, int index) {
    if (index >= senders) {
      while (const auto got = own.despite_timeouts([&] { return numbers.recv(); })) total += *got, own.loiter();
      return;
    }
    for (int n = 1; n <= turns; ++n) own.despite_timeouts([&] { return numbers.send(n); }).value(), own.loiter();
    if (--sending == 0) numbers.close();
  });
  require(total == senders * sum_of_turns, "a channel lost a value, or doubled one");
}

// Everyone offers to send and to receive on the same channels at once.
void selects(stage& here) {
  constexpr int parties = 4;
  const std::array channels{any_channel(here), any_channel(here), any_channel(here)};
  std::atomic<int> total = 0;
  weft::event all_received;
  here.play(parties, [&](stage& own, int) {
    int next = 1;
    auto sent = [&](weft::result<void>) { ++next; };
    auto received = [&](std::size_t, weft::result<int> got) {
      if ((total += got.value()) == parties * sum_of_turns) all_received.set();
    };
    for (bool is_over = false; !is_over;)
      own.despite_timeouts([&] {
           return weft::select(weft::only_if(next <= turns, weft::on_send(channels[own.random.below(3)], next, sent)),
                               weft::on_recv_any(channels, received),
                               weft::on_event(all_received, [&] { is_over = true; }),
                               weft::only_if(own.random.one_in(4), weft::on_timeout(own.moment())));
         })
          .value();
  });
  require(total == parties * sum_of_turns && channels[0].size() + channels[1].size() + channels[2].size() == 0,
          "a select completed two cases");
}

void take(auto& guard, stage& own) {
  if (own.random.one_in(2)) return guard.lock();
  while (!guard.try_lock_for(own.moment())) continue;
}

void mutexes(stage& here) {
  weft::mutex counting;
  weft::shared_mutex banking;
  int count = 0, savings = 0, debts = 0;
  here.play(stage::most_parties, [&](stage& own, int) {
    for (int turn = 0; turn < turns; ++turn) {
      std::unique_lock alone(counting, std::defer_lock);
      take(alone, own);
      const int before = count;
      own.loiter();
      count = before + 1;
      alone.unlock();
      if (own.random.one_in(3)) {
        std::unique_lock writing(banking, std::defer_lock);
        take(writing, own), ++savings, own.loiter(), ++debts;
      } else {
        std::shared_lock reading(banking, std::defer_lock);
        take(reading, own);
        require(savings == debts, "a reader ran beside a writer");
      }
    }
  });
  require(count == stage::most_parties * turns, "two held one mutex");
}

void permits(stage& here) {
  weft::semaphore slots(2);
  std::atomic<int> inside = 0;
  here.play(5, [&](stage& own, int) {
    for (int turn = 0; turn < turns; ++turn) {
      const auto permit = own.despite_timeouts([&] { return slots.acquire(); });
      require(permit && ++inside <= 2, "a semaphore let too many in");
      own.loiter();
      --inside;
    }
  });
  require(slots.available() == 2, "a permit was lost");
}

void round_robin(stage& here) {
  constexpr int parties = 4;
  weft::mutex lock;
  weft::condition_variable moved_on;
  weft::once_flag once;
  int step = 0, firsts = 0;
  here.play(parties, [&](stage& own, int index) {
    weft::call_once(once, [&] { own.loiter(), ++firsts; });
    std::unique_lock guard(lock);
    for (int turn = 0; turn < turns; ++turn, ++step, moved_on.notify_all())
      while (step % parties != index) moved_on.wait_for(guard, own.random.one_in(2) ? own.moment() : 1h);
  });
  require(step == parties * turns && firsts == 1, "a turn was skipped");
}

void timers(stage& here) {
  weft::ticker ticks(100us);
  here.play(4, [&](stage& own, int) {
    for (int turn = 0; turn < 5; ++turn) {
      const auto due = weft::clock::now() + own.moment();
      own.despite_timeouts([&] { return weft::this_fiber::sleep_until(due); }).value();
      require(weft::clock::now() >= due, "a sleep ended early");
      own.despite_timeouts([&] { return ticks.wait(); }).value();
    }
  });
}

}  // namespace

std::span<const scene> waiting_scenes() {
  static constexpr scene all[] = {{"many to many", many_to_many}, {"selects", selects},         {"mutexes", mutexes},
                                  {"permits", permits},           {"round robin", round_robin}, {"timers", timers}};
  return all;
}
