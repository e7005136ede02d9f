#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

[[noreturn]] inline void misuse(const char* what) noexcept {
  rl::ctx().fail_test(what, rl::test_result_user_assert_failed, RL_INFO);
  std::abort();
}

}  // namespace weft::detail
