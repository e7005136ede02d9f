#include <sstream>

#include "tests/hook/stateful_clients/threads.hpp"

// See rust_library.rs.
extern "C" {
struct rust_pause {
  void (*call)(const void*);
  const void* argument;
};
int rust_count_under_mutex(rust_pause pause);
void rust_print_twice(int number, rust_pause pause);
int rust_keep_in_thread_local(int number, rust_pause pause);
}

namespace {

constexpr rust_pause nap{[](const void*) { usleep(1000); }, nullptr};

rust_pause for_rust(const pause_function& pause) {
  return {[](const void* call) { (*static_cast<const pause_function*>(call))(); }, &pause};
}

TEST(rust, lets_fibers_with_their_own_threads_wait_under_a_mutex) {
  const int before = rust_count_under_mutex(nap);
  on_own_threads(20, [](int) { rust_count_under_mutex(nap); });
  EXPECT_EQ(rust_count_under_mutex(nap), before + 21);
}

TEST(rust, prints_whole_lines_for_fibers_with_their_own_threads) {
  testing::internal::CaptureStdout();
  on_own_threads(20, [](int id) { rust_print_twice(id, nap); });
  std::istringstream printed(testing::internal::GetCapturedStdout());
  std::vector<std::string> lines, expected;
  for (std::string line; std::getline(printed, line);) lines.push_back(line);
  for (int id = 0; id < 20; ++id) expected.push_back(std::to_string(id) + "=" + std::to_string(id));
  EXPECT_THAT(lines, testing::UnorderedElementsAreArray(expected));
}

TEST(rust, mixes_the_lines_of_fibers_that_share_a_thread) {
  testing::internal::CaptureStdout();
  during_pause(
      threads::shared, [](const pause_function& pause) { rust_print_twice(1, for_rust(pause)); },
      [] { return rust_print_twice(2, nap), true; });
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "12=2\n=1\n");
}

TEST(rust, keeps_a_fibers_thread_local_only_on_its_own_thread) {
  for (const threads kind : {threads::shared, threads::own}) {
    int kept = 0;
    during_pause(
        kind, [&](const pause_function& pause) { kept = rust_keep_in_thread_local(1, for_rust(pause)); },
        [] { return rust_keep_in_thread_local(2, nap); });
    EXPECT_EQ(kept, kind == threads::own ? 1 : 2);
  }
}

}  // namespace
