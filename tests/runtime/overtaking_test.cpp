// A random mix of all that makes fibers ready, with a bound on how often any of them is overtaken.
#include <unistd.h>

#include <list>
#include <mutex>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using weft::priority;

constexpr int actor_count = 12, batch_size = 1500;
constexpr std::array levels{priority::high, priority::normal, priority::normal, priority::background};

// A turn takes at least 10 µs, so a time slice has at most about 16. A fiber that has started waits for one slice of
// each other, for a job after each, and for the 256 jobs that a batch earns. A job waits for as much, and for each job
// that was there before it, with 16 slices of started fibers after each.
constexpr long turns_in_a_slice = 16;
constexpr long fiber_bound = 2 * (2 * actor_count) * turns_in_a_slice + 256;
constexpr long for_each_job = 16 * turns_in_a_slice + 1;

/// Counts, for each fiber that is ready, the turns that others of its priority have on its thread.
class referee {
 public:
  struct wait {
    priority level = this_fiber::get_priority();
    pid_t thread = gettid();  // zero for any
    weft::clock::time_point ready_at{};
    long bound = fiber_bound;
    long overtaken = 0;
  };
  using ticket = std::list<wait>::iterator;

  ticket enter(const wait& what) {
    const std::lock_guard guard(lock_);
    return waits_.insert(waits_.end(), what);
  }
  void make_ready(ticket who) {
    const std::lock_guard guard(lock_);
    who->ready_at = {};
  }
  void leave(ticket who, const char* after) {
    std::unique_lock guard(lock_);
    EXPECT_LE(who->overtaken, who->bound) << "after " << after;
    waits_.erase(who);
    guard.unlock();
    take_turn();
  }
  void take_turn() {
    const wait self{.ready_at = weft::clock::now()};
    std::unique_lock guard(lock_);
    for (wait& other : waits_)
      other.overtaken += other.level == self.level && other.thread == self.thread && other.ready_at <= self.ready_at;
    guard.unlock();
    spin_for(10us);
  }

 private:
  std::mutex lock_;
  std::list<wait> waits_;
};

struct overtaking : on_any_workers {
  /// With several workers, a fiber that may move can wait on one that the kernel keeps off its CPU, so only the turns
  /// ahead of pinned fibers count there.
  referee::ticket enter(bool is_pinned, weft::clock::time_point ready_at = {}, long bound = fiber_bound) {
    return judge.enter({.thread = is_pinned || workers == 1 ? gettid() : 0, .ready_at = ready_at, .bound = bound});
  }

  auto job() {
    return [this, ticket = enter(false, {}, fiber_bound + ++unstarted * for_each_job)] {
      --unstarted;
      judge.leave(ticket, "a spawn");
    };
  }

  void queue_batch(weft::task_group& children) {
    if (batches++ >= 2) return;
    unstarted += batch_size;
    for (int i = 0; i < batch_size; ++i) children.go([this] { --unstarted, judge.take_turn(); });
  }

  void act(dice random) {
    std::optional<weft::pin> here;
    connection link;
    const weft::channel<referee::ticket> mail(1);
    weft::task_group children;
    children.go([&] {
      for (const referee::ticket asleep : mail) {
        judge.take_turn();
        judge.make_ready(asleep);
        link.far.write_all("!").value();
      }
    });
    for (int step = 0; step < scaled(50) + 100; ++step) {
      const bool is_pinned = here.has_value();
      switch (random.below(9)) {
        case 0:
          is_pinned ? here.reset() : void(here.emplace());
          break;
        case 1:
          this_fiber::set_priority(levels.at(random.below(levels.size())));
          break;
        case 2:
          children.go({.child_first = random.one_in(2)}, job());
          break;
        case 3:
          weft::spawn(job()).get();
          break;
        case 4:
          if (random.one_in(20)) queue_batch(children), this_fiber::yield();
          break;
        case 5: {
          // It lets up to 256 jobs go first.
          const auto ticket =
              enter(is_pinned, {}, fiber_bound + std::min(unstarted + actor_count, 256L) * for_each_job);
          this_fiber::yield();
          judge.leave(ticket, "a yield");
          break;
        }
        case 6: {
          const auto ticket = enter(is_pinned, weft::clock::time_point::max());
          mail.send(ticket);
          EXPECT_EQ(read_text(link.near), "!");
          judge.leave(ticket, "a read");
          break;
        }
        default: {
          const auto due = weft::clock::now() + random.up_to(500us);
          const auto ticket = enter(is_pinned, due);
          this_fiber::sleep_until(due);
          judge.leave(ticket, "a sleep");
        }
      }
    }
    mail.close();
    children.wait();
  }

  referee judge;
  std::atomic<long> unstarted = 0, batches = 0;
};
INSTANTIATE_TEST_SUITE_P(, overtaking, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(overtaking, is_bounded_in_any_mix) {
  for (int round = 0; round < 4; ++round) {
    batches = 0;
    fan_out(*pool, actor_count, [&](int actor) { act(dice(round * actor_count + actor)); });
    EXPECT_EQ(unstarted, 0);
  }
}

}  // namespace
