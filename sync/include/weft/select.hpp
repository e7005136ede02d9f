// Waits for the first of several things.
//
//   weft::select(weft::on_recv(orders, [](weft::result<order> next) { ... }),
//                weft::on_event(stopping, [] { ... }),
//                weft::on_timeout(1s, [] { ... }));
//
// A case refers to what it was made from, so make it in the call.
#pragma once

#include <array>
#include <cstddef>
#include <ranges>
#include <utility>
#include <vector>
#include <weft/channel.hpp>
#include <weft/detail/select_arguments.hpp>
#include <weft/event.hpp>
#include <weft/task.hpp>
#include <weft/task_group.hpp>
#include <weft/ticker.hpp>

namespace weft {

/// Completes exactly one case that is ready, each with the same chance, or parks until one is. Then it runs that case's
/// handler, with no lock held, and returns the case's index. If it is interrupted, no case was completed.
/// It allocates only for on_recv_any and on_send_any, and to wait for more than two descriptors or beside many cases.
template <detail::select_argument... Cases>
result<std::size_t> select(Cases&&... cases) {
  static_assert((0 + ... + detail::is_otherwise<std::remove_cvref_t<Cases>>) <= 1,
                "a select has one otherwise at most");
  if constexpr ((std::remove_cvref_t<Cases>::is_single && ...)) {
    std::array<detail::select_case, sizeof...(Cases)> entries;
    std::array<detail::select_case*, sizeof...(Cases)> order;
    return detail::select_among(entries, order, cases...);
  } else {
    std::vector<detail::select_case> entries((cases.size() + ...));
    std::vector<detail::select_case*> order(entries.size());
    return detail::select_among(entries, order, cases...);
  }
}

/// Calls `handler(result<T>)`. A closed channel is ready, and gives errc::closed once it is drained.
template <class T, class Handler = detail::no_handler>
[[nodiscard]] auto on_recv(const channel<T>& from, Handler handler = {}) {
  return detail::recv_argument<detail::one_channel<T>, Handler>{{detail::access::core(from)}, std::move(handler)};
}

/// Calls `handler(result<void>)`. A closed channel is ready, and gives errc::closed. An lvalue that can be copied is
/// copied. Any other T is moved from, but only if it is sent.
template <class T, class Value = T, class Handler = detail::no_handler>
[[nodiscard]] auto on_send(const channel<T>& to, Value&& value, Handler handler = {}) {
  using outgoing = detail::outgoing_value<T, Value>;
  return detail::send_argument<detail::one_channel<T>, outgoing, Handler>{
      {detail::access::core(to)}, outgoing(std::forward<Value>(value)), std::move(handler)};
}

/// on_recv for each of a range of channels. Calls `handler(position in the range, result<T>)`.
template <std::ranges::sized_range Channels, class Handler>
[[nodiscard]] auto on_recv_any(const Channels& from, Handler handler) {
  return detail::recv_argument<detail::many_channels<Channels>, Handler>{{from}, std::move(handler)};
}

/// on_send of one value to any of a range of channels. Calls `handler(position in the range, result<void>)`.
template <std::ranges::sized_range Channels, class Value, class Handler = detail::no_handler>
[[nodiscard]] auto on_send_any(const Channels& to, Value&& value, Handler handler = {}) {
  using targets = detail::many_channels<Channels>;
  using outgoing = detail::outgoing_value<typename targets::value_type, Value>;
  return detail::send_argument<targets, outgoing, Handler>{
      {to}, outgoing(std::forward<Value>(value)), std::move(handler)};
}

/// Takes a permit only if it is chosen, and calls `handler(semaphore::permit)`. It waits in line with acquire().
template <class Handler = detail::no_handler>
[[nodiscard]] auto on_acquire(semaphore& source, Handler handler = {}) {
  return detail::permit_argument<Handler>{{}, source, std::move(handler)};
}

// The handlers of the rest take no argument.

/// Ready when the task has ended. Its get() then returns at once.
template <class R, class Handler = detail::no_handler>
[[nodiscard]] auto on_done(const task<R>& awaited, Handler handler = {}) {
  return detail::signal_argument<detail::supervisor&, Handler>{detail::access::children(awaited), std::move(handler)};
}

/// Ready when the group has no child left.
template <class Handler = detail::no_handler>
[[nodiscard]] auto on_done(const task_group& awaited, Handler handler = {}) {
  return detail::signal_argument<detail::supervisor&, Handler>{detail::access::children(awaited), std::move(handler)};
}

/// Ready while the event is set. A select that waits sees a set() even if reset() follows at once.
template <class Handler = detail::no_handler>
[[nodiscard]] auto on_event(event& awaited, Handler handler = {}) {
  return detail::signal_argument<event&, Handler>{awaited, std::move(handler)};
}

/// Ready when a tick is due, which it takes only if it is chosen.
template <class Handler = detail::no_handler>
[[nodiscard]] auto on_tick(ticker& ticks, Handler handler = {}) {
  return detail::signal_argument<ticker&, Handler>{ticks, std::move(handler)};
}

/// Chosen if nothing else is ready for so long.
template <class Rep, class Period, class Handler = detail::no_handler>
[[nodiscard]] auto on_timeout(std::chrono::duration<Rep, Period> span, Handler handler = {}) {
  return detail::signal_argument<clock::duration, Handler>{detail::saturate(span), std::move(handler)};
}

/// Ready from that time on, so it ends a loop of selects even while other cases stay ready.
template <class Clock, class Duration, class Handler = detail::no_handler>
[[nodiscard]] auto on_timeout(std::chrono::time_point<Clock, Duration> when, Handler handler = {}) {
  if constexpr (detail::has_own_pace<Clock>) {
    return detail::signal_argument<detail::time_on<decltype(when)>, Handler>{detail::time_on(when), std::move(handler)};
  } else {
    return detail::signal_argument<clock::time_point, Handler>{detail::to_time_point(when), std::move(handler)};
  }
}

/// Chosen if nothing else is ready, so that the select doesn't wait.
template <class Handler = detail::no_handler>
[[nodiscard]] auto otherwise(Handler handler = {}) {
  return detail::signal_argument<detail::default_case, Handler>{{}, std::move(handler)};
}

/// The same case, but never ready unless `enabled`: what a nil channel is for in Go.
template <detail::select_argument Case>
[[nodiscard]] auto only_if(bool enabled, Case inner) {
  return detail::guarded_argument<Case>{std::move(inner), enabled};
}

}  // namespace weft
