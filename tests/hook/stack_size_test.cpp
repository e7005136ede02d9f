#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/harness.hpp"

namespace {

constexpr std::size_t size_without_the_hook = 512 << 10;

/// Does for a scope what `ulimit -s` does for a process.
class threads_stack_size {
 public:
  explicit threads_stack_size(std::size_t size) {
    pthread_attr_t changed;
    pthread_getattr_default_np(&before_);
    pthread_getattr_default_np(&changed);
    EXPECT_EQ(pthread_attr_setstacksize(&changed, size), 0);
    EXPECT_EQ(pthread_setattr_default_np(&changed), 0);
    pthread_attr_destroy(&changed);
  }
  threads_stack_size(const threads_stack_size&) = delete;
  threads_stack_size& operator=(const threads_stack_size&) = delete;
  ~threads_stack_size() {
    pthread_setattr_default_np(&before_);
    pthread_attr_destroy(&before_);
  }

 private:
  pthread_attr_t before_{};
};

std::size_t stack_size_of_a_new_runtime() { return weft::runtime({.workers = 1}).settings().stack_size.value_or(0); }

[[gnu::noinline]] void touch_three_mebibytes_of_stack() {
  volatile char frame[3 << 20];
  for (std::size_t at = 0; at < sizeof frame; at += 4096) frame[at] = 1;
}

weft::generator<std::size_t> generator_that_goes_deep() {
  return weft::generator<std::size_t>([](auto& yield) {
    touch_three_mebibytes_of_stack();
    yield(this_fiber::stack_left());
  });
}

struct the_hooks_default_stack : testing::Test {
  const threads_stack_size usual{8 << 20};
};

TEST_F(the_hooks_default_stack, is_as_large_as_a_threads_in_a_fiber_and_in_a_generator) {
  const threads_stack_size other(5 << 20);
  weft::runtime({.workers = 1}).run([] {
    ASSERT_NEAR(this_fiber::stack_left(), 5 << 20, 16 << 10);
    touch_three_mebibytes_of_stack();
    EXPECT_NEAR(generator_that_goes_deep().resume().value_or(0), 5 << 20, 16 << 10);
  });
}

TEST_F(the_hooks_default_stack, is_never_smaller_than_without_the_hook_nor_too_large_for_a_million_fibers) {
  const threads_stack_size tiny(256 << 10);
  EXPECT_EQ(stack_size_of_a_new_runtime(), size_without_the_hook);
  const threads_stack_size huge(128 << 20);
  EXPECT_EQ(stack_size_of_a_new_runtime(), 64 << 20);
}

TEST_F(the_hooks_default_stack, gives_way_to_the_users_size) {
  EXPECT_EQ(weft::runtime({.stack_size = 64 << 10}).settings().stack_size, 64 << 10);
  setenv("WEFT_STACK_SIZE", "128k", 1);
  EXPECT_EQ(stack_size_of_a_new_runtime(), 128 << 10);
  unsetenv("WEFT_STACK_SIZE");
}

TEST_F(the_hooks_default_stack, stays_small_under_a_limit_on_address_space) {
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    const scoped_limit generous(resource, rlim_t{1} << 60);
    EXPECT_EQ(stack_size_of_a_new_runtime(), size_without_the_hook) << resource;
  }
  EXPECT_EQ(stack_size_of_a_new_runtime(), 8 << 20);
}

#ifndef WEFT_SANITIZED  // which ignores mlockall
TEST_F(the_hooks_default_stack, stays_small_under_mlockall) {
  constexpr std::size_t room = 1 << 30;
  void* const probe =
      mlockall(MCL_FUTURE) == 0 ? mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  const std::size_t size = probe != MAP_FAILED && munmap(probe, room) == 0 ? stack_size_of_a_new_runtime() : 0;
  munlockall();
  if (probe == MAP_FAILED) GTEST_SKIP() << "RLIMIT_MEMLOCK is too low";
  EXPECT_EQ(size, size_without_the_hook);
}
#endif

TEST_F(the_hooks_default_stack, costs_a_parked_fiber_one_page_and_one_page_table) {
  constexpr int count = scaled(20'000);
  auto in_use = [] { return status_bytes("VmRSS") + status_bytes("VmPTE"); };
  weft::runtime pool({.workers = 1});
  weft::wait_group started(count), released(1);
  weft::task_group all(pool);
  const long before = in_use();
  for (int i = 0; i < count; ++i) all.go([&] { started.done(), released.wait(); });
  started.wait();
  EXPECT_USAGE_LT((in_use() - before) / count, 5L * getpagesize() / 2);
  released.done();
}

TEST_F(the_hooks_default_stack, is_kept_warm_for_the_next_generator_without_its_deep_pages) {
  weft::runtime({.workers = 1}).run([] {
    const long resident = status_bytes("VmRSS");
    EXPECT_TRUE(generator_that_goes_deep().resume());
    EXPECT_USAGE_LT(status_bytes("VmRSS") - resident, 2 << 20);

    auto faults = [] {
      rusage used{};
      return getrusage(RUSAGE_THREAD, &used), used.ru_minflt;
    };
    const long before = faults();
    for (int i = 0; i < 1000; ++i) EXPECT_EQ(weft::generator<int>([i](auto& yield) { yield(i); }).resume(), i);
    EXPECT_USAGE_LT(faults() - before, 100);
  });
}

}  // namespace
