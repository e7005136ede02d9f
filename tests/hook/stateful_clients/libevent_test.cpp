#include <event2/event.h>
#include <event2/thread.h>

#include "tests/hook/stateful_clients/threads.hpp"

namespace {

// libevent wakes a loop only for a caller on another thread, so a fiber that shared the loop's would wait for good.
TEST(libevent, with_locking_and_a_loop_on_its_own_thread_runs_what_other_fibers_add) {
  ASSERT_EQ(evthread_use_pthreads(), 0);
  event_base* loop = event_base_new();
  weft::runtime pool({.workers = 1});
  auto runner =
      spawn_parked(pool, [&] { return event_base_loop(loop, EVLOOP_NO_EXIT_ON_EMPTY); }, {.own_thread = true});
  std::array<weft::event, 20> has_run;
  fan_out(pool, has_run.size(), [&](int id) {
    auto set = [](evutil_socket_t, short, void* flag) { static_cast<weft::event*>(flag)->set(); };
    ASSERT_EQ(event_base_once(loop, -1, EV_TIMEOUT, set, &has_run[id], nullptr), 0);
    has_run[id].wait().value();
  });
  pool.run([&] { event_base_loopbreak(loop); });
  EXPECT_EQ(runner.get(), 0);
  event_base_free(loop);
}

}  // namespace
