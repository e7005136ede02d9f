// Libraries that have an event loop of their own.
#include <uv.h>
#include <zmq.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "tests/support/harness.hpp"

namespace {

using event_loop = on_workers<1>;

/// `wait` parks, and is cancelled and past its deadline when `end` is called on the same worker.
void expect_uninterrupted(weft::runtime& pool, const std::function<void()>& wait, const std::function<void()>& end) {
  auto waiter = spawn_parked(pool, [&] {
    const weft::deadline limit(1ms);
    wait();
  });
  waiter.cancel();
  pool.run([&] { this_fiber::sleep_for(5ms), end(); });
  waiter.get();
  EXPECT_EQ(pool.stats().blocked_calls, 0);
}

TEST_F(event_loop, of_libzmq_parks_and_is_not_interrupted) {
  void* context = zmq_ctx_new();
  void *in = zmq_socket(context, ZMQ_PULL), *out = zmq_socket(context, ZMQ_PUSH);
  EXPECT_EQ(zmq_bind(in, "inproc://test") + zmq_connect(out, "inproc://test"), 0);
  char byte = 0;
  expect_uninterrupted(*pool, [&] { EXPECT_EQ(zmq_recv(in, &byte, 1, 0), 1); }, [&] { zmq_send(out, "x", 1, 0); });
  zmq_close(in), zmq_close(out), zmq_ctx_term(context);
}

// It has no fixture, because libuv keeps a pipe for good.
TEST(event_loop_of_libuv, parks_and_is_not_interrupted) {
  weft::runtime pool({.workers = 1});
  uv_loop_t loop;
  uv_async_t wake;
  uv_loop_init(&loop);
  uv_async_init(&loop, &wake, [](uv_async_t* self) { uv_close(reinterpret_cast<uv_handle_t*>(self), nullptr); });
  expect_uninterrupted(pool, [&] { EXPECT_EQ(uv_run(&loop, UV_RUN_DEFAULT), 0); }, [&] { uv_async_send(&wake); });
  EXPECT_EQ(uv_loop_close(&loop), 0);
}

TEST_F(event_loop, of_asio_goes_on_past_a_deadline_without_spinning) {
  pool->run([] {
    const weft::deadline passed(0s);
    boost::asio::io_context loop;
    boost::asio::steady_timer timer(loop, 200ms);
    bool has_fired = false;
    timer.async_wait([&](auto failure) { has_fired = !failure; });
    const auto before = cpu_time();
    loop.run();
    EXPECT_TRUE(has_fired);
    EXPECT_USAGE_LT(cpu_time() - before, 50ms);
  });
}

TEST_F(event_loop, of_asio_on_its_own_thread_runs_what_other_fibers_post) {
  boost::asio::io_context loop;
  const auto busy = boost::asio::require(loop.get_executor(), boost::asio::execution::outstanding_work.tracked);
  const auto runner = spawn_parked(*pool,
                                   [&] {
                                     const std::stop_callback on_cancel(this_fiber::stop_token(), [&] { loop.stop(); });
                                     loop.run();
                                   },
                                   {.own_thread = true});
  fan_out(*pool, 10, [&](int) {
    EXPECT_FALSE(loop.get_executor().running_in_this_thread());
    weft::event has_run;
    boost::asio::post(loop, [&] { has_run.set(); });
    has_run.wait().value();
  });
}

}  // namespace
