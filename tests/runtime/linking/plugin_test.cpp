#include <dlfcn.h>

#include "tests/support/harness.hpp"

namespace {

template <class Function>
Function* from_plugin(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(PLUGIN_WITH_WEFT, RTLD_NOW), name));
}

bool call_under_deadline() {
  const weft::deadline limit(1ms);
  return from_plugin<bool(long)>("sleep_times_out")(2000);
}

#if WEFT_IS_SHARED

TEST(a_plugin, obeys_the_deadline_of_its_caller) {
  EXPECT_TRUE(weft::runtime({.workers = 1}).run(call_under_deadline));
  EXPECT_TRUE(call_under_deadline());
}

#else

TEST(a_plugin, with_a_copy_of_weft_stops_a_caller_whose_deadline_it_cannot_see) {
  const char* const cause = "two copies of weft.*linking_tests.*plugin_with_weft.*BUILD_SHARED_LIBS";
  EXPECT_DEATH(weft::runtime({.workers = 1}).run(call_under_deadline), cause);
  EXPECT_DEATH(weft::runtime({.workers = 1}).spawn({.own_thread = true}, call_under_deadline).get(), cause);
  EXPECT_DEATH((from_plugin<bool(long)>("sleep_times_out")(1), call_under_deadline()), cause);
}

#endif

TEST(a_plugin, may_run_fibers_of_its_own_for_a_plain_thread) {
  weft::runtime hosts({.workers = 1});
  EXPECT_EQ(hosts.run([] { return 7; }), from_plugin<int()>("run_own_fiber")());
  EXPECT_EQ(hosts.run([] { return weft::blocking(from_plugin<int()>("run_own_fiber")); }), 7);
}

}  // namespace
