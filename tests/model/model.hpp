// What the models share. Each is one translation unit, which includes the shipped source that it checks.
#pragma once

#include <weft/detail/atomic.hpp>

#include "runtime/src/base/doorbell.hpp"

namespace weft::detail {

/// Returns the program's status.
template <class... Models>
int check(unsigned schedules) {
  auto passes = [&]<class Model>() {
    rl::test_params params;
    params.iteration_count = schedules;
    params.execution_depth_limit = 50'000;
    return rl::simulate<Model>(params);
  };
  return (passes.template operator()<Models>() && ...) ? 0 : 1;
}

}  // namespace weft::detail
