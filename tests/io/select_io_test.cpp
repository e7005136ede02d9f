#include "tests/support/harness.hpp"
#include "tests/support/seccomp.hpp"
#include "tests/support/sockets.hpp"

namespace {

template <class Case>
bool is_ready(Case one) {
  return weft::select(std::move(one), weft::otherwise()).value() == 0;
}

AT_EACH_WORKER_COUNT(select_io);

TEST_P(select_io, sees_what_a_socket_or_its_reader_has_and_consumes_nothing) {
  on_fiber_and_thread([] {
    connection link;
    weft::buffered_reader reader(link.near);
    EXPECT_FALSE(is_ready(on_readable(reader)));
    EXPECT_TRUE(is_ready(on_writable(link.near)));
    link.far.write_all("one\ntwo\n").value();
    EXPECT_EQ(weft::select(on_hangup(link.near), on_readable(link.near)).value(), 1U);
    EXPECT_EQ(reader.read_line(9).value(), "one");
    EXPECT_FALSE(is_ready(weft::on_readable(link.near.native_handle())));
    EXPECT_TRUE(is_ready(on_readable(reader)));
    EXPECT_EQ(weft::select(weft::only_if(false, on_readable(reader)), weft::on_timeout(1ms)).value(), 1U);
    for (const int bad : {-1, 999})
      EXPECT_EQ(weft::select(weft::on_readable(bad)).error(), std::errc::bad_file_descriptor);
  });
}

TEST_P(select_io, notices_a_hang_up_behind_unread_data_and_takes_no_job) {
  const std::array<std::function<void(weft::tcp_stream&)>, 3> endings{
      &weft::tcp_stream::close, &weft::tcp_stream::abort, [](auto& peer) { peer.shutdown_write().value(); }};
  for (const auto& end : endings) {
    connection link;
    const weft::channel<int> jobs(1);
    link.far.write_all("pipelined").value();
    auto blocked = spawn_parked(*pool, [&] { return weft::select(on_recv(jobs), on_hangup(link.near)).value(); });
    link.far.write_all("and more").value();
    end(link.far);
    EXPECT_EQ(blocked.get(), 1U);
    jobs.send(1);
    EXPECT_TRUE(jobs.try_recv());
  }
}

TEST_P(select_io, takes_a_signal_or_a_permit_only_if_that_is_chosen) {
  on_fiber_and_thread([] {
    weft::signal_set signals({SIGUSR1});
    weft::semaphore slots(1);
    for (int round = 0; round < 20; ++round) {
      raise(SIGUSR1);
      int number = 0;
      weft::semaphore::permit held;
      for (int both = 0; both < 2; ++both)
        weft::select(on_signal(signals, [&](int taken) { number += taken; }),
                     on_acquire(slots, [&](weft::semaphore::permit taken) { held = std::move(taken); }))
            .value();
      EXPECT_TRUE(number == SIGUSR1 && held);
    }
    EXPECT_FALSE(is_ready(on_signal(signals)));
  });
}

TEST_P(select_io, loses_no_value_and_no_byte_when_both_race) {
  const int rounds = scaled(20'000);
  const plain_pipe bytes;
  const weft::channel<int> values;
  fan_out(*pool, 3, [&](int role) {
    for (int round = 0; role == 0 && round < rounds; ++round) values.send(1).value();
    for (int round = 0; role == 1 && round < rounds; ++round, this_fiber::yield())
      ASSERT_EQ(write(bytes.writer.get(), "!", 1), 1);
    char byte = 0;
    for (long left = 2L * rounds; role == 2 && left > 0;)
      weft::select(on_recv(values, [&](weft::result<int> one) { left -= one.value(); }),
                   weft::on_readable(bytes.reader.get(), [&] { left -= read(bytes.reader.get(), &byte, 1); }))
          .value();
  });
}

// A ppoll would end the process.
TEST(wait_readable, needs_no_system_call_but_the_one_that_arms_the_descriptor) {
  ASSERT_TRUE(filter_calls({SYS_ppoll}, SECCOMP_RET_TRAP));
  const std::array<plain_pipe, 2> pipes;
  auto play = [&](int side) {
    char byte = 0;
    for (int round = 0; round < 100; ++round) {
      ASSERT_EQ(write(pipes[1 - side].writer.get(), "!", 1), 1);
      ASSERT_TRUE(weft::wait_readable(pipes[side].reader.get()));
      ASSERT_EQ(read(pipes[side].reader.get(), &byte, 1), 1);
    }
  };
  // An event that a rescue has collected is checked with ppoll, and a simulation has no rescues.
  weft::explore(1, [&] {
    auto other = weft::spawn(play, 1);
    play(0), other.get();
  });
}

TEST(wait_readable, is_not_ended_by_a_file_that_had_the_number_before) {
  weft::runtime({.workers = 1}).run([] {
    const plain_pipe old, fresh;
    const weft::detail::scoped_fd number(dup(old.reader.get()));
    auto wait_briefly = [&] {
      const weft::deadline limit(5ms);
      return weft::wait_readable(number.get()).error();
    };
    EXPECT_EQ(wait_briefly(), timed_out);
    dup2(fresh.reader.get(), number.get());
    ASSERT_EQ(write(old.writer.get(), "!", 1), 1);
    EXPECT_EQ(wait_briefly(), timed_out);
  });
}

}  // namespace
