// A scene is a short play for a few parties, with a total that has to come out right. Any allocation may fail during
// one, so scenes allocate nothing themselves, and repeat the calls to weft that say they ran out.
#pragma once

#include <array>
#include <atomic>
#include <new>
#include <span>
#include <system_error>
#include <thread>
#include <weft/weft.hpp>

#include "tests/support/dice.hpp"

using namespace std::chrono_literals;

/// Says what went wrong, and aborts.
[[noreturn]] void fail(const char* what);
inline void require(bool holds, const char* what) {
  if (!holds) fail(what);
}

/// Repeats `attempt` for as long as it throws for want of memory, a thread or an epoll.
decltype(auto) insist(auto attempt) {
  for (;;) try {
      return attempt();
    } catch (const std::bad_alloc&) {
      continue;
    } catch (const std::system_error& error) {
      const std::error_code why = error.code();
      require(why == std::errc::resource_unavailable_try_again || why == std::errc::not_enough_memory ||
                  why == std::errc::no_space_on_device,
              error.what());
    }
}

/// Where a scene's parties run, and its random numbers.
struct stage {
  weft::runtime& home;
  weft::runtime& abroad;
  dice random;

  stage for_one_party() { return {home, abroad, dice(random.below(1 << 30))}; }
  /// About as long as a wake-up takes, so that the two race.
  std::chrono::nanoseconds moment() { return random.up_to(random.one_in(4) ? 1ms : 50us); }
  void loiter() {
    if (random.one_in(8)) weft::this_fiber::yield();
    if (random.one_in(32)) weft::this_fiber::sleep_for(moment());
  }

  /// Gives `attempt` a moment at a time until it succeeds. It may fail only by timing out or running out.
  auto despite_timeouts(auto attempt) {
    for (;;) {
      const weft::deadline limit(random.one_in(2) ? moment() : 1h);
      auto outcome = insist(attempt);
      const std::error_code why = outcome.error();
      if (why != std::errc::timed_out && why != std::errc::not_enough_memory && why != std::errc::no_space_on_device)
        return outcome;
    }
  }

  static constexpr int most_parties = 8;

  /// Runs `part(own stage, index)` so many times at once, on fibers of both runtimes, on their own threads and on plain
  /// threads.
  void play(int parties, auto part, int odds_of_thread = 16) {
    weft::wait_group playing(parties);
    std::array<std::thread, most_parties> threads;
    for (int index = 0; index < parties; ++index) {
      const auto party = [&, index, own = for_one_party()]() mutable {
        part(own, index);
        playing.done();
      };
      if (random.one_in(odds_of_thread)) {
        threads.at(index) = insist([&] { return std::thread(party); });
      } else {
        insist(
            [&] { (random.one_in(8) ? abroad : home).go({.own_thread = random.one_in(2 * odds_of_thread)}, party); });
      }
    }
    playing.wait();
    for (std::thread& each : threads)
      if (each.joinable()) each.join();
  }
  /// The same with many more threads.
  void play_mixed(int parties, auto part) { play(parties, part, 4); }
};

struct scene {
  const char* name;
  void (*play)(stage&);
};

std::span<const scene> fiber_scenes();
std::span<const scene> waiting_scenes();
std::span<const scene> service_scenes();
std::span<const scene> io_scenes();
std::span<const scene> thread_lock_scenes();
std::span<const scene> process_scenes();
