// Select tries its cases one by one in a random order, which finds a ready one for the price of one lock. Only if that
// fails does it take all the locks, and wait.
#include <algorithm>
#include <weft/detail/select_case.hpp>

#include "runtime/src/base/clock.hpp"
#include "runtime/src/wait/multi_wait.hpp"
#include "sync/src/select_steps.hpp"

namespace weft::detail {
namespace {

// Gives null if nothing was completed.
result<select_case*> park_on_all(fiber& self, case_list cases, multi_wait<select_case>& lists,
                                 clock::time_point until) noexcept {
  for (const select_case* each : cases) until = std::min(until, next_chance_of(*each));
  waiter wait(self, {"select", &cases, describe_cases}, interruptible, until);
  const wait_outcome outcome = lists.wait_with(wait);
  if (outcome.interrupted()) return outcome.interrupt;
  return completed_by_waker(cases, wait);
}

[[gnu::noinline]] result<select_case*> wait_for_one(fiber& self, std::span<select_case> cases, case_list order,
                                                    spent_element& spent) {
  make_seats(cases);
  for (const last_resort fallback(cases);;) {
    wakeups woken;
    multi_wait lists(order);
    list_as_written(cases, order);  // so that no address has a say in what a simulation does
    if (select_case* ready =
            first_in_random_order(self, order, [&](select_case& one) { return complete_seated(one, woken, spent); }))
      return ready;
    if (has_passed(fallback.when)) return fallback.chosen;
    if (const result<select_case*> won = park_on_all(self, order, lists, fallback.when); !won || *won) return won;
    if (const std::errc reason = pending_interrupt(self); reason != std::errc{} && !has_passed(fallback.when))
      return reason;
  }
}

}  // namespace

void aim_at(select_case& entry, supervisor& children) noexcept {
  children.refuse_own_child();
  aim(entry, select_case::kind::children, &children);
}

result<std::size_t> select_one(std::span<select_case> cases, std::span<select_case*> order) {
  fiber& self = enter_wait();
  if (const std::errc reason = pending_interrupt(self); reason != std::errc{}) return reason;
  list_as_written(cases, order);
  spent_element spent;
  const select_case* chosen =
      first_in_random_order(self, order, [&](select_case& one) { return try_alone(one, spent); });
  if (!chosen) {
    const result<select_case*> awaited = wait_for_one(self, cases, order, spent);
    if (!awaited) return awaited.error();
    chosen = *awaited;
  }
  return static_cast<std::size_t>(chosen - cases.data());
}

}  // namespace weft::detail
