// This program's operator new counts its calls.
#include "tests/support/harness.hpp"

#ifndef WEFT_SANITIZED  // a sanitizer has its own

namespace {

std::atomic<long> allocations = 0;

using one_worker = on_workers<1>;

TEST_F(one_worker, allocates_nothing_for_a_select_over_a_fixed_list) {
  pool->run([] {
    const weft::channel<int> ping, pong;
    weft::event never;
    auto partner = weft::spawn([&] {
      for (const int ball : ping) pong.send(ball);
    });
    auto rally = [&] {
      for (int i = 0; i < 1000; ++i)
        weft::select(on_send(ping, i), on_recv(pong), on_event(never), on_done(partner), weft::on_timeout(1h));
    };
    rally();
    const long before = allocations;
    rally();
    EXPECT_EQ(allocations, before);
    EXPECT_GT(before, 0);
  });
}

TEST_F(one_worker, allocates_nothing_to_cancel_a_fiber_that_has_a_stop_token) {
  std::stop_token token;
  auto sleeper = spawn_parked(*pool, [&] { return token = this_fiber::stop_token(), this_fiber::sleep_for(1h); });
  pool->run([&] {
    const long before = allocations;
    sleeper.cancel();
    EXPECT_EQ(allocations, before);
  });
  EXPECT_TRUE(token.stop_requested());
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

#endif
