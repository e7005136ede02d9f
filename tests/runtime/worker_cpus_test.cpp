#include <sys/wait.h>

#include "runtime/src/settings/cpu_budget.hpp"
#include "tests/support/harness.hpp"

namespace {

using weft::detail::allowed_cpus;

struct worker_cpus : testing::Test {
  void SetUp() override {
    if (all.size() < 2) GTEST_SKIP() << "it takes two CPUs";
  }

  const std::vector<int> all = allowed_cpus();
};

TEST_F(worker_cpus, are_not_inherited_by_what_a_fiber_starts) {
  weft::runtime({.workers = 1, .pin_workers = true}).run([&] {
    EXPECT_EQ(allowed_cpus().size(), 1);
#ifndef WEFT_TSAN  // which gives every thread attributes of its own
    std::thread([&] { EXPECT_EQ(allowed_cpus(), all); }).join();
#endif
    EXPECT_EQ(weft::blocking(allowed_cpus), all);
    EXPECT_EQ(weft::spawn({.own_thread = true}, allowed_cpus).get(), all);
    EXPECT_EQ(weft::runtime({.workers = 1}).run(allowed_cpus), all);

    const pid_t child = fork();
    if (cpu_set_t mask; child == 0) std::_Exit(sched_getaffinity(0, sizeof mask, &mask) == 0 && CPU_COUNT(&mask) > 1);
    int status = 0;
    EXPECT_TRUE(waitpid(child, &status, 0) == child && testing::ExitedWithCode(1)(status));
  });
}

TEST_F(worker_cpus, of_two_runtimes_differ_and_are_free_again_afterwards) {
  const weft::options one{.workers = 1, .pin_workers = true};
  std::optional<weft::runtime> first(one), second(one);
  EXPECT_THAT(first->run(allowed_cpus), ElementsAre(all[0]));
  EXPECT_THAT(second->run(allowed_cpus), ElementsAre(all[1]));
  first.reset();
  EXPECT_THAT(weft::runtime(one).run(allowed_cpus), ElementsAre(all[0]));
}

TEST_F(worker_cpus, of_a_thread_that_confined_itself_spread_to_no_other) {
  std::optional<weft::runtime> pinned;
  std::thread([&] {
    const weft::detail::cpu_mask one = weft::detail::mask_of(std::array{all[1]});
    ASSERT_EQ(sched_setaffinity(0, sizeof one, one.data()), 0);
    pinned.emplace(weft::options{.workers = 1, .pin_workers = true});
    EXPECT_THAT(weft::runtime({.workers = 1}).run(allowed_cpus), ElementsAre(all[1]));
  }).join();
  EXPECT_THAT(pinned->run(allowed_cpus), ElementsAre(all[1]));
  std::thread([&] { EXPECT_EQ(allowed_cpus(), all); }).join();
}

TEST_F(worker_cpus, can_be_listed_as_people_type_them) {
  const std::string last = std::to_string(all.back());
  const std::array spellings{last, " " + last + "\n", last + " - " + last, last + ", " + last};
  for (const std::string& text : spellings) {
    setenv("WEFT_WORKER_CPUS", text.c_str(), 1);
    weft::runtime pool;
    EXPECT_EQ(pool.settings().workers, 1) << text;
    EXPECT_THAT(pool.run(allowed_cpus), ElementsAre(all.back())) << text;
  }
  const std::string two = std::to_string(all[0]) + "," + last;
  EXPECT_THAT(weft::runtime({.pin_workers = false, .worker_cpus = two}).run(allowed_cpus),
              ElementsAre(all[0], all.back()));
  for (const char* text : {"1-0", "0,,1", "x", "0-", "-1", "0-99999999999", "0;1"}) {
    setenv("WEFT_WORKER_CPUS", text, 1);
    EXPECT_THAT([] { weft::runtime(); }, testing::ThrowsMessage<std::invalid_argument>(HasSubstr("WEFT_WORKER_CPUS")))
        << text;
  }
}

}  // namespace
