#include <fstream>

#include "runtime/src/settings/default_stack_size.hpp"
#include "tests/support/harness.hpp"

namespace {

TEST(address_space, counts_as_limited_under_strict_overcommit_only) {
  const temporary_folder root;
  EXPECT_FALSE(weft::detail::is_address_space_limited(root.path));
  std::filesystem::create_directories(root.path / "proc/sys/vm");
  for (const int mode : {0, 1, 2}) {
    std::ofstream(root.path / "proc/sys/vm/overcommit_memory") << mode << '\n';
    EXPECT_EQ(weft::detail::is_address_space_limited(root.path), mode == 2);
  }
}

}  // namespace
