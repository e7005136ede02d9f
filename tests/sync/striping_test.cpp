// Groups and events that are busy enough to have a stripe for each worker.
#include "tests/support/harness.hpp"

namespace {

using striped = on_workers<8>;

TEST_F(striped, groups_wait_for_every_child_and_cancel_them_all) {
  for (int round = 0; round < scaled(200); ++round) {
    std::atomic<int> ended = 0;
    weft::wait_group spawned(20);
    auto group = std::make_unique<weft::task_group>(*pool);
    for (int parent = 0; parent < 20; ++parent)
      group->go([&, &all = *group] {
        for (int child = 0; child < 20; ++child, this_fiber::yield())
          all.go([&, child] {
            if (child % 2 == 0) {
              EXPECT_EQ(this_fiber::sleep_for(1h).error(), canceled);
            }
            ++ended;
          });
        spawned.done();
      });
    if (round % 2 == 0) spawned.wait();
    group->cancel();
    group->wait();
    group.reset();
    ASSERT_EQ(ended, 400);
  }
}

TEST_F(striped, events_wake_every_waiter_and_may_then_be_destroyed) {
  constexpr int waiters = 200;
  for (int round = 0; round < scaled(200); ++round) {
    auto stop = std::make_unique<weft::event>();
    weft::event never_set;
    weft::wait_group started(waiters);
    weft::task_group all(*pool);
    for (int index = 0; index < waiters; ++index)
      all.go([&, index] {
        started.done();
        if (index % 3 == 0) return stop->wait().value();
        if (index % 3 == 1)
          return static_cast<void>(weft::select(weft::on_event(never_set), weft::on_event(*stop)).value());
        while (!stop->is_set()) weft::select(weft::on_event(*stop), weft::on_timeout(100us)).value();
      });
    started.wait();
    auto setter = pool->spawn([&event = *stop] { event.set(); });
    all.wait();
    stop.reset();
  }
}

TEST_F(striped, events_end_no_wait_that_began_after_a_reset) {
  weft::event bell;
  fan_out(*pool, 100, [&](int) { weft::select(weft::on_event(bell), weft::on_timeout(1ms)).value(); });
  std::atomic<int> rung = 0, heard = 0;
  auto listener = pool->spawn([&] {
    for (; heard < scaled(20'000); ++heard) {
      spin_until([&] { return bell.is_set(); });
      bell.reset();
      EXPECT_EQ(weft::select(weft::on_event(bell), weft::on_timeout(1us)).value(), 1);
    }
  });
  for (; rung < scaled(20'000); ++rung) bell.set(), spin_until([&] { return heard > rung; });
}

}  // namespace
