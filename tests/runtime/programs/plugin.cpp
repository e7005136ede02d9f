// A plugin that is linked with weft, as its host is.
#include <weft/weft.hpp>

extern "C" bool sleep_times_out(std::chrono::milliseconds::rep length) {
  return weft::this_fiber::sleep_for(std::chrono::milliseconds(length)).error() == std::errc::timed_out;
}

extern "C" int run_own_fiber() {
  return weft::runtime({.workers = 1}).run([] { return 7; });
}
