#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

using time_left = std::optional<weft::clock::duration>;

time_left time_left_of_child(weft::task_group& group) {
  const weft::channel<time_left> seen(1);
  group.go([seen] { seen.try_send(this_fiber::time_left()).value(); });
  return seen.recv().value();
}

TEST(a_long_lived_group, binds_new_children_only_by_deadlines_whose_scopes_last) {
  in_simulations([] {
    std::optional<weft::task_group> group;
    {
      weft::deadline service(1h);
      {
        const weft::deadline request(1min);
        const weft::deadline step(1s);
        group.emplace();
        EXPECT_EQ(time_left_of_child(*group), 1s);
      }
      EXPECT_EQ(time_left_of_child(*group), 1h);
      service.reset(2h);
      EXPECT_EQ(time_left_of_child(*group), 2h);
    }
    EXPECT_EQ(time_left_of_child(*group), std::nullopt);
  });
}

TEST(a_long_lived_group, leaves_earlier_children_their_deadline_and_still_cancels_later_ones) {
  in_simulations([] {
    std::vector<std::error_code> seen;
    std::optional<weft::task_group> group;
    auto start_two = [&] {
      group->go([&] {
        const std::error_code why = this_fiber::sleep_for(1h).error();
        seen.push_back(why);
      });
      group->go_after(1h, [&](weft::result<void> why) { seen.push_back(why.error()); });
    };
    if (const weft::deadline request(1s); true) group.emplace(), start_two();
    start_two();
    this_fiber::sleep_for(1min);
    EXPECT_THAT(seen, ElementsAre(timed_out, timed_out));
    group->cancel();
    start_two();
    group->wait();
    EXPECT_THAT(seen, ElementsAre(timed_out, timed_out, canceled, canceled, canceled, canceled));
  });
}

TEST(a_long_lived_group, keeps_an_inherited_deadline_only_for_the_task_that_made_it) {
  in_simulations([] {
    std::optional<weft::task_group> group;
    weft::task<> maker;
    if (const weft::deadline request(1min); true)
      maker = weft::spawn([&] {
        group.emplace();
        this_fiber::sleep_for(1s);
        EXPECT_EQ(time_left_of_child(*group), 59s);
      });
    maker.get();
    EXPECT_EQ(time_left_of_child(*group), std::nullopt);
  });
}

TEST(a_long_lived_group, of_fallible_children_outlives_its_deadline_too) {
  in_simulations([] {
    std::optional<weft::error_group> group;
    if (const weft::deadline request(1s); true) group.emplace();
    group->go([] { return this_fiber::sleep_for(1h); });
    EXPECT_TRUE(group->wait());
  });
}

TEST(parallel_for, keeps_the_deadline_of_a_task_that_has_outlived_its_scope) {
  weft::runtime pool({.workers = 4});
  weft::event scope_has_ended;
  weft::task<> caller;
  if (const weft::deadline request(1h); true)
    caller = pool.spawn([&] {
      scope_has_ended.wait().value();
      weft::parallel_for(16, [](int) { EXPECT_TRUE(this_fiber::sleep_for(1ms) && this_fiber::time_left()); }).value();
    });
  scope_has_ended.set();
  caller.get();
}

}  // namespace
