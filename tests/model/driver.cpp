#include "tests/model/model.hpp"

namespace weft::detail {
namespace {

any_scene* (*make_scene)();

template <unsigned Threads>
struct stage : rl::test_suite<stage<Threads>, Threads> {
  void before() { playing->before(); }
  void thread(unsigned self) { playing->thread(self); }
  void after() { playing->after(); }

  std::unique_ptr<any_scene> playing{make_scene()};
};

template <unsigned Threads = 2>
bool simulate(unsigned threads, rl::test_params& params) {
  if constexpr (Threads < most_threads)
    if (threads > Threads) return simulate<Threads + 1>(threads, params);
  return rl::simulate<stage<Threads>>(params);
}

}  // namespace

bool passes(const char* name, any_scene* (*make)(), unsigned threads, unsigned schedules) {
  std::cout << name << '\n';
  make_scene = make;
  rl::test_params params;
  params.iteration_count = schedules;
  params.execution_depth_limit = 50'000;
  return simulate(threads, params);
}

}  // namespace weft::detail
