#include "tests/support/harness.hpp"
#include "tests/support/simulated.hpp"

namespace {

using weft::errc;
using weft::on_timeout;
using weft::otherwise;
using weft::result;

AT_EACH_WORKER_COUNT(selecting);

TEST_P(selecting, runs_only_the_handler_of_the_ready_case_and_returns_its_index) {
  on_fiber_and_thread([] {
    const weft::channel<int> empty;
    const weft::channel<std::string> words(1);
    std::string heard;
    auto not_this = [](auto&&...) { ADD_FAILURE(); };
    EXPECT_EQ(weft::select(on_recv(empty, not_this),
                           on_send(words, "hello", [](result<void> sent) { EXPECT_TRUE(sent); }), otherwise(not_this))
                  .value(),
              1);
    EXPECT_EQ(weft::select(on_recv(words, [&](result<std::string> word) { heard = *word; }),
                           on_send(empty, 1, not_this), on_timeout(0s, not_this))
                  .value(),
              0);
    EXPECT_EQ(heard, "hello");
    EXPECT_EQ(weft::select(on_recv(empty, not_this), otherwise([&] { heard = "nothing"; })).value(), 1);
    EXPECT_EQ(heard, "nothing");
  });
}

TEST_P(selecting, parks_without_a_helper_fiber_and_without_polling) {
  const weft::channel<int> first, second;
  auto chooser = spawn_parked(*pool, [&] { return weft::select(on_recv(first), on_recv(second), on_timeout(1h)); });
  await_full_idle(*pool);
  EXPECT_EQ(pool->stats().live_fibers, 1);
  EXPECT_EQ(pool->stats().switches, 1);
  EXPECT_TRUE(second.try_send(1));
  EXPECT_EQ(first.try_send(1).error(), errc::would_block);
  EXPECT_EQ(chooser.get().value(), 1);
}

TEST_P(selecting, picks_fairly_among_the_ready_cases_wherever_they_stand) {
  on_fiber_and_thread([] {
    constexpr int rounds = 9000;
    const weft::channel<int> silent, closed, roomy(weft::unbounded);
    weft::event set;
    closed.close(), set.set();
    std::array<int, 6> chosen{};
    for (int i = 0; i < rounds; ++i)
      ++chosen[*weft::select(on_recv(silent), on_recv(silent), on_recv(closed), on_send(roomy, i), on_event(set),
                             otherwise())];
    // Ten standard deviations.
    const auto third = AllOf(testing::Gt(rounds / 3 - 450), testing::Lt(rounds / 3 + 450));
    EXPECT_THAT(chosen, ElementsAre(0, 0, third, third, third, 0));
  });
}

TEST_P(selecting, finds_a_closed_channel_ready_before_and_after_it_parks) {
  const weft::channel<int> in, out;
  auto expect_closed = [](auto outcome) { EXPECT_EQ(outcome.error(), errc::closed); };
  auto receive = [&] { return weft::select(on_timeout(1h), on_recv(in, expect_closed)).value(); };
  auto send = [&] { return weft::select(on_timeout(1h), on_send(out, 1, expect_closed)).value(); };
  auto receiver = spawn_parked(*pool, receive), sender = spawn_parked(*pool, send);
  in.close(), out.close();
  EXPECT_THAT((std::array{receiver.get(), sender.get(), receive(), send()}), testing::Each(1));
}

TEST_P(selecting, leaves_a_value_that_was_not_sent_with_its_owner) {
  const weft::channel<std::unique_ptr<int>> silent, closed, roomy(1);
  closed.close();
  auto value = std::make_unique<int>(7);
  weft::select(on_send(silent, std::move(value)), on_timeout(1ms));
  weft::select(on_send(closed, value));
  ASSERT_TRUE(value);
  EXPECT_EQ(weft::select(on_send(silent, std::move(value)), on_send(roomy, std::move(value))).value(), 1);
  EXPECT_FALSE(value);
  EXPECT_EQ(*roomy.recv().value(), 7);

  const weft::channel<std::string> words(1);
  std::string copied = "an lvalue is copied, as it is by send";
  weft::select(on_send(words, copied));
  EXPECT_EQ(words.recv().value(), copied);
}

TEST_P(selecting, meets_another_select_but_never_itself) {
  const weft::channel<int> line;
  EXPECT_EQ(weft::select(on_send(line, 1), on_recv(line), on_timeout(2ms)).value(), 2);
  std::atomic<int> balance = 0;
  const weft::channel<int> other;
  fan_out(*pool, 2, [&](int side) {
    // The two name the channels in opposite orders, which would deadlock if locks were taken as listed.
    const auto& first = side ? line : other;
    const auto& second = side ? other : line;
    auto sent = [&](result<void>) { ++balance; };
    auto received = [&](result<int>) { --balance; };
    for (int i = 0; i < scaled(50'000); ++i)
      weft::select(on_send(first, i, sent), on_recv(first, received), on_send(second, i, sent),
                   on_recv(second, received));
  });
  EXPECT_EQ(balance, 0);
}

TEST_P(selecting, runs_a_handler_with_no_lock_held_and_lets_it_throw) {
  const weft::channel<int> queue(1);
  queue.send(1);
  weft::select(on_recv(queue, [&](result<int> value) { this_fiber::sleep_for(1ms), queue.send(*value + 1); }));
  EXPECT_THROW(weft::select(on_recv(queue, [](result<int> value) { throw std::out_of_range(std::to_string(*value)); })),
               std::out_of_range);
  EXPECT_EQ(queue.size(), 0);
}

TEST_P(selecting, takes_the_earliest_timeout_and_tells_it_from_a_deadline) {
  on_fiber_and_thread([] {
    const auto start = weft::clock::now();
    EXPECT_EQ(weft::select(on_timeout(1h), on_timeout(3ms), on_timeout(std::chrono::years::max())).value(), 1);
    EXPECT_EQ(weft::select(on_timeout(1h), on_timeout(start + 6ms)).value(), 1);
    EXPECT_GE(weft::clock::now() - start, 6ms);
    const weft::deadline limit(1ms);
    EXPECT_EQ(weft::select(on_timeout(1h, [] { ADD_FAILURE(); })).error(), timed_out);
  });
}

TEST_P(selecting, waits_for_tasks_groups_and_ticks) {
  on_fiber_and_thread([&] {
    auto slow = pool->spawn([] { this_fiber::sleep_for(1h); });
    auto quick = pool->spawn([] { return this_fiber::sleep_for(1ms), 5; });
    EXPECT_EQ(weft::select(on_done(slow), on_done(quick, [&] { EXPECT_EQ(quick.get(), 5); })).value(), 1);
    weft::task_group group(*pool);
    group.go([] { this_fiber::sleep_for(1ms); });
    EXPECT_EQ(weft::select(on_done(slow), on_done(group)).value(), 1);
    weft::ticker ticks(2ms);
    const auto first = ticks.next_tick();
    for (int i = 0; i < 3; ++i) EXPECT_EQ(weft::select(on_done(slow), on_tick(ticks)).value(), 1);
    EXPECT_GE(weft::clock::now(), first + 4ms);
  });
}

TEST_P(selecting, ignores_a_case_that_is_switched_off) {
  const weft::channel<int> closed;
  closed.close();
  EXPECT_EQ(
      weft::select(weft::only_if(false, on_recv(closed)), weft::only_if(false, otherwise()), on_timeout(1ms)).value(),
      2);
  EXPECT_EQ(weft::select(weft::only_if(true, on_recv(closed)), otherwise()).value(), 0);
}

TEST_P(selecting, takes_any_number_of_channels_at_run_time) {
  std::vector<weft::channel<int>> lines(plain_build ? 10'000 : 50);
  lines.push_back(lines[7]);
  std::pair<std::size_t, int> heard;
  auto hear = [&](std::size_t position, result<int> value) { heard = {position, *value}; };
  auto listener = spawn_parked(*pool, [&] { return weft::select(on_timeout(1h), on_recv_any(lines, hear)).value(); });
  lines[42].send(1);
  EXPECT_EQ(listener.get(), 1);
  EXPECT_THAT(heard, testing::Pair(42, 1));

  auto receiver = spawn_parked(*pool, [&] { return lines[9].recv().value(); });
  weft::select(on_send_any(lines, 2, [](std::size_t position, result<void>) { EXPECT_EQ(position, 9); }));
  EXPECT_EQ(receiver.get(), 2);
  lines.clear();
  EXPECT_EQ(weft::select(on_recv_any(lines, hear), otherwise()).value(), 1);
}

TEST_P(selecting, chooses_otherwise_only_if_nothing_was_ready_at_one_instant) {
  std::array<weft::event, 2> flags;
  flags[0].set();
  auto flipper = pool->spawn([&] {
    for (int side = 0; this_fiber::checkpoint(); side ^= 1) flags[side ^ 1].set(), flags[side].reset();
  });
  for (int i = 0; i < scaled(300'000); ++i)
    ASSERT_NE(weft::select(on_event(flags[0]), on_event(flags[1]), otherwise()).value(), 2);
}

TEST(select, gets_a_permit_that_comes_in_time_and_takes_none_when_it_times_out) {
  in_simulations([] {
    weft::semaphore slots(1);
    auto held = slots.acquire().value();
    auto ask = [&](auto patience) { return weft::select(on_acquire(slots), weft::on_timeout(patience)).value(); };
    auto hasty = weft::spawn(ask, 1s), patient = weft::spawn(ask, 3s);
    this_fiber::sleep_for(2s);
    held.release();
    EXPECT_THAT((std::array{hasty.get(), patient.get()}), ElementsAre(1, 0));
    EXPECT_TRUE(slots.try_acquire());
  });
}

}  // namespace
