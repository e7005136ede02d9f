// Fibers that start later, and have no stack until then.
//
//   weft::go_when_readable(std::move(connection), 60s, [](weft::tcp_stream connection, weft::result<void> why) {
//     if (why) serve(std::move(connection));
//   });
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>
#include <weft/clock.hpp>
#include <weft/detail/access.hpp>
#include <weft/detail/dormant_job.hpp>
#include <weft/options.hpp>
#include <weft/result.hpp>

namespace weft {
namespace detail {

class socket;

/// A job that an interrupt starts has had an interrupted wait, although it had no stack.
void note_if_interrupted(result<void> why) noexcept;

template <class T>
concept owned_socket = std::derived_from<T, socket>;

wake_terms terms_for(time_limit auto limit) noexcept { return {to_time_point(limit), other_clock_time(limit)}; }

wake_terms terms_for(const owned_socket auto& watched, time_limit auto limit) noexcept {
  return {to_time_point(limit), other_clock_time(limit), true, access::key(watched)};
}

template <class Socket, class F>
auto bind_socket(Socket watched, F&& f) {
  return [owned = std::move(watched), body = std::decay_t<F>(std::forward<F>(f))](result<void> why) mutable {
    call_and_drop("a fiber", std::move(body), std::move(owned), std::move(why));
  };
}

template <class Body>
class dormant_free_job final : public dormant_job {
 public:
  dormant_free_job(const wake_terms& terms, Body&& body) : dormant_job(terms, nullptr), body_(std::move(body)) {}

 private:
  void call(result<void> why) override {
    note_if_interrupted(why);
    call_and_drop("a fiber", std::move(body_), std::move(why));
  }

  Body body_;
};

template <class Body>
[[gnu::always_inline]] inline void go_dormant(const fiber_options& how, const wake_terms& terms, Body body) {
  start_dormant<dormant_free_job<Body>>(current_scheduler(), how, terms, std::move(body));
}

}  // namespace detail

/// Starts a fiber that runs `f(socket, why)` once the socket can be read. Until then it is a job of a few hundred
/// bytes. `f` always runs, once. `why` is a success for data, a connection to accept or the peer's end. It is
/// std::errc::timed_out if `limit`, a duration or a time point, comes first, std::errc::operation_canceled if the
/// runtime ends, and another error if the socket can't be watched. `child_first` does nothing. If `own_thread` is set
/// and no thread can be had, `f` runs on a worker with std::errc::resource_unavailable_try_again.
template <detail::owned_socket Socket, detail::time_limit Limit, detail::fiber_body<Socket, result<void>> F>
[[gnu::always_inline]] inline void go_when_readable(const fiber_options& how, Socket socket, Limit limit, F&& f) {
  const detail::wake_terms terms = detail::terms_for(socket, limit);
  detail::go_dormant(how, terms, detail::bind_socket(std::move(socket), std::forward<F>(f)));
}
/// @overload
template <detail::owned_socket Socket, detail::time_limit Limit, detail::fiber_body<Socket, result<void>> F>
[[gnu::always_inline]] inline void go_when_readable(Socket socket, Limit limit, F&& f) {
  weft::go_when_readable({}, std::move(socket), limit, std::forward<F>(f));
}
/// @overload
template <detail::owned_socket Socket, detail::fiber_body<Socket, result<void>> F>
[[gnu::always_inline]] inline void go_when_readable(const fiber_options& how, Socket socket, F&& f) {
  weft::go_when_readable(how, std::move(socket), detail::never, std::forward<F>(f));
}
/// @overload
template <detail::owned_socket Socket, detail::fiber_body<Socket, result<void>> F>
[[gnu::always_inline]] inline void go_when_readable(Socket socket, F&& f) {
  weft::go_when_readable({}, std::move(socket), detail::never, std::forward<F>(f));
}

/// Starts a fiber that runs `f(why)` after a duration, or at a time point. `f` always runs, once. `why` is a success
/// when the time has come, and std::errc::operation_canceled if the runtime ends first. The options are as above.
template <detail::time_limit Limit, detail::fiber_body<result<void>> F>
[[gnu::always_inline]] inline void go_after(const fiber_options& how, Limit delay, F&& f) {
  detail::go_dormant(how, detail::terms_for(delay), std::decay_t<F>(std::forward<F>(f)));
}
/// @overload
template <detail::time_limit Limit, detail::fiber_body<result<void>> F>
[[gnu::always_inline]] inline void go_after(Limit delay, F&& f) {
  weft::go_after({}, delay, std::forward<F>(f));
}

}  // namespace weft
