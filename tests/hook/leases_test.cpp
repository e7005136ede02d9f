#include <unistd.h>

#include "tests/support/harness.hpp"

namespace {

using a_lease_under_the_hook = on_workers<1>;

TEST_F(a_lease_under_the_hook, discards_its_object_after_a_call_was_interrupted) {
  std::array<int, 2> silent{};
  ASSERT_EQ(pipe(silent.data()), 0);
  pool->run([&] {
    int made = 0;
    weft::pool numbers(1, [&] { return ++made; });
    for (const weft::clock::duration span : {0ms, 2ms}) {
      const auto lease = numbers.acquire().value();
      const weft::deadline limit(span);
      char byte = 0;
      EXPECT_EQ(read(silent[0], &byte, 1), -1);
    }
    EXPECT_EQ(*numbers.acquire().value(), 3);
  });
  for (const int end : silent) close(end);
}

}  // namespace
