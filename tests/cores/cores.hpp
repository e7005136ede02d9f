// Runs the real library on a simulated machine that has a core for every thread. docs/testing.md describes it.
//
//   const auto took = cores::run(seed, [] {
//     const auto start = weft::clock::now();
//     cores::start_runtime({.workers = 64}).run([] { cores::work(10us); });
//     return weft::clock::now() - start;
//   });
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <weft/runtime.hpp>

namespace cores {

/// Computes for so long. A loop that waits for another thread must call this or weft, or else time stands still.
void work(std::chrono::nanoseconds span) noexcept;

/// The runtime is never destroyed, so a program may end while its fibers are busy.
inline weft::runtime& start_runtime(weft::options settings) {
  settings.io_uring = weft::io_uring_use::off;
  settings.pin_workers = false;
  return *new weft::runtime(std::move(settings));
}

/// Prints where the time went between these two calls.
void begin_profile();
void print_profile();

void run_in_child(std::uint64_t seed, std::span<std::byte> outcome, const std::function<void()>& program);

/// Runs `program` in a forked process, which ends as soon as it returns. Only its result comes back, so a test makes
/// its assertions outside. One seed gives one run. Throws if the program crashes or hangs.
template <class F, class R = std::invoke_result_t<F>>
  requires std::is_trivially_copyable_v<R>
R run(std::uint64_t seed, F program) {
  R outcome{};
  run_in_child(seed, std::as_writable_bytes(std::span(&outcome, 1)), [&] { outcome = program(); });
  return outcome;
}

}  // namespace cores
