// Threads and fibers on the same objects of libc's, through the hook.
#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>

#include "tests/stress/scene.hpp"

namespace {

constexpr int rounds = 12;

void nap(stage& own) {
  if (own.random.one_in(4)) own.random.one_in(2) ? void(usleep(1)) : void(weft::this_fiber::sleep_for(own.moment()));
}

// TSan doesn't know the forms with a time limit on the steady clock.
void lock_somehow(auto& guard, stage& own) {
  if (own.random.one_in(2)) return guard.lock();
  while (!guard.try_lock_until(std::chrono::system_clock::now() + own.moment())) continue;
}

void thread_mutexes(stage& here) {
  std::recursive_timed_mutex outer;
  std::timed_mutex inner;
  std::shared_timed_mutex table;
  std::once_flag once;
  int outer_count = 0, inner_count = 0, rows = 0, indexed = 0, firsts = 0;
  auto count_slowly = [](int& count, stage& own) {
    const int before = count;
    nap(own);
    count = before + 1;
  };
  here.play_mixed(stage::most_parties, [&](stage& own, int) {
    std::call_once(once, [&] { count_slowly(firsts, own); });
    for (int round = 0; round < rounds; ++round) {
      {
        std::unique_lock first(outer, std::defer_lock), again(outer, std::defer_lock);
        std::unique_lock second(inner, std::defer_lock);
        lock_somehow(first, own), count_slowly(outer_count, own), lock_somehow(again, own);
        if (own.random.one_in(2)) first.unlock(), again.unlock();
        lock_somehow(second, own), count_slowly(inner_count, own);
      }
      if (std::unique_lock writing(table, std::defer_lock); own.random.one_in(3)) {
        lock_somehow(writing, own), ++rows, nap(own), ++indexed;
      } else {
        std::shared_lock reading(table, std::defer_lock);
        lock_somehow(reading, own), nap(own);
        require(rows == indexed, "a reader ran beside a writer under a thread lock");
      }
    }
  });
  require(outer_count == stage::most_parties * rounds && inner_count == outer_count && firsts == 1,
          "two held one thread lock");
}

// Each signal is for one waiter, so one that is lost leaves an item behind for good.
void thread_conditions(stage& here) {
  constexpr int pairs = 3;
  std::mutex lock;
  std::condition_variable has_item, has_room;
  int items = 0, taken = 0;
  here.play_mixed(2 * pairs, [&](stage& own, int index) {
    const bool gives = index < pairs;
    std::condition_variable& awaited = gives ? has_room : has_item;
    for (int round = 0; round < rounds; ++round) {
      std::unique_lock guard(lock);
      while (gives ? items == 2 : items == 0) awaited.wait_for(guard, own.random.one_in(2) ? own.moment() : 1h);
      gives ? ++items : (--items, ++taken);
      nap(own);
      if (own.random.one_in(2)) guard.unlock();
      (gives ? has_item : has_room).notify_one();
    }
  });
  require(taken == pairs * rounds, "an item was lost");
}

void thread_semaphores(stage& here) {
  sem_t slots;
  sem_init(&slots, 0, 2);
  std::atomic<int> inside = 0, finished = 0;
  auto all_done = insist([] { return std::promise<void>(); });
  const std::shared_future<void> end = all_done.get_future();
  here.play_mixed(5, [&](stage& own, int) {
    for (int round = 0; round < rounds; ++round) {
      while (sem_wait(&slots) != 0) continue;
      require(++inside <= 2, "libc's semaphore let too many in");
      nap(own), --inside, sem_post(&slots);
    }
    if (++finished == 5) insist([&] { all_done.set_value(); });
    while (end.wait_for(own.random.one_in(2) ? own.moment() : 1h) != std::future_status::ready) continue;
  });
  sem_destroy(&slots);
}

// As C code does, it looks errno's address up once.
[[gnu::noinline]] void sleep_and_fail() {
  int* const in_register = __errno_location();
  int* volatile on_stack = in_register;
  for (int round = 0; round < rounds; ++round) {
    *in_register = EDOM;
    round % 2 == 0 ? usleep(500) : poll(nullptr, 0, 1);
    require(in_register == &errno && on_stack == &errno, "a moved call kept the address of another thread's errno");
    require(close(-1) < 0 && *in_register == EBADF, "a moved call lost its errno");
  }
}

// The hooked calls of every scene that is playing move when they wait behind these.
void moved_calls(stage& here) {
  here.play(stage::most_parties, [](stage& own, int index) {
    own.loiter();
    if (index % 4 != 3) return sleep_and_fail();
    const weft::unhooked plain;
    usleep(10'000);
  });
}

}  // namespace

std::span<const scene> thread_lock_scenes() {
  static constexpr scene all[] = {{"thread mutexes", thread_mutexes},
                                  {"thread conditions", thread_conditions},
                                  {"thread semaphores", thread_semaphores},
                                  {"moved calls", moved_calls}};
  return all;
}
