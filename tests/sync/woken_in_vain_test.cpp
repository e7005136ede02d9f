#include "tests/support/harness.hpp"

namespace {

/// A select that watches `near` for a hang-up is woken in vain by data from `far`.
struct a_select_woken_in_vain : on_workers<1> {
  /// Returns once the select has looked and parked again.
  void disturb() {
    const auto before = pool->stats().switches;
    far.write_all("x").value();
    spin_until([&] { return pool->stats().switches != before; });
    pool->run([] {});
  }

  std::pair<weft::unix_stream, weft::unix_stream> ends = weft::unix_stream::pair().value();
  weft::unix_stream &near = ends.first, &far = ends.second;

  void TearDown() override {
    ends = {};
    on_workers::TearDown();
  }
};

TEST_F(a_select_woken_in_vain, keeps_its_place_among_those_who_wait_for_a_permit) {
  weft::semaphore slots(1);
  auto held = slots.acquire().value();
  std::string order;
  auto plain = [&](char name) {
    return spawn_parked(*pool, [&, name] { slots.acquire().transform([&](auto) { order += name; }).value(); });
  };
  auto first = plain('a');
  auto second = spawn_parked(*pool, [&] {
    weft::select(weft::on_acquire(slots, [&](auto) { order += 'b'; }), weft::on_hangup(near)).value();
  });
  auto third = plain('c');
  disturb();
  held.release();
  first.get(), second.get(), third.get();
  EXPECT_EQ(order, "abc");
}

TEST_F(a_select_woken_in_vain, sees_an_event_that_was_set_and_reset_before_its_turn) {
  weft::event pulse;
  // Data wakes both, in this order.
  auto setter = spawn_parked(*pool, [&] {
    weft::select(weft::on_readable(near)).value();
    pulse.set(), pulse.reset();
  });
  auto watcher =
      spawn_parked(*pool, [&] { return weft::select(weft::on_event(pulse), weft::on_hangup(near)).value(); });
  far.write_all("x").value();
  setter.get();
  EXPECT_EQ(watcher.get(), 0U);
}

}  // namespace
