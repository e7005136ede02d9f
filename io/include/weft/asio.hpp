// Lets a fiber wait for any of Asio's asynchronous operations, while some thread runs the io_context.
//
//   weft::result<std::size_t> count = socket.async_read_some(buffer, weft::use_fiber);
#pragma once

// clang-format off
#include <utility>  // Asio 1.74 uses it without including it
// clang-format on

#include <boost/asio/async_result.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/version.hpp>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <type_traits>
#include <weft/future.hpp>
#include <weft/result.hpp>
#include <weft/shield.hpp>
#include <weft/this_fiber.hpp>

#if BOOST_VERSION >= 107700
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#endif

namespace weft {

/// The type of use_fiber.
struct use_fiber_t {};

/// A completion token that parks the caller, and makes the operation return a result. That holds what the handler would
/// get after its error code: nothing, one value or a tuple. The end of a stream is errc::closed, or errc::truncated
/// after a part of what was asked for, and an exception_ptr is rethrown. An operation that is dropped with its
/// io_context gives std::errc::operation_canceled.
///
/// A failure holds no count, so after one of async_read or async_write the position in the stream is unknown.
/// A caller that is interrupted already starts nothing. Later interrupts cancel the operation from Boost 1.77 on, if it
/// tells its executor and supports cancellation. The call returns only when the operation has ended.
inline constexpr use_fiber_t use_fiber{};

namespace detail {

inline result<void> from_asio_status(const boost::system::error_code& error) noexcept {
  if (!error) return {};
  if (error == boost::asio::error::eof) return errc::closed;
  if (error.category() == boost::system::system_category()) return std::errc{error.value()};
  return std::error_code(error);
}

inline result<void> from_asio_status(std::error_code error) noexcept { return error; }

inline result<void> from_asio_status(const std::exception_ptr& thrown) {
  if (thrown) std::rethrow_exception(thrown);
  return {};
}

template <class... Values>
auto result_of_values(Values... values) {
  if constexpr (sizeof...(Values) == 0) {
    return result<void>();
  } else if constexpr (sizeof...(Values) == 1) {
    return result<Values...>(std::move(values)...);
  } else {
    return result<std::tuple<Values...>>(std::tuple<Values...>(std::move(values)...));
  }
}

inline result<void> result_of_completion() noexcept { return {}; }

template <class First, class... Rest>
auto result_of_completion(First first, Rest... rest) {
  if constexpr (std::is_same_v<First, boost::system::error_code> || std::is_same_v<First, std::error_code> ||
                std::is_same_v<First, std::exception_ptr>) {
    result<void> status = from_asio_status(first);
    if constexpr (std::is_same_v<std::tuple<Rest...>, std::tuple<std::size_t>>)
      if (status.error() == errc::closed && ((rest != 0) && ...)) status = errc::truncated;
    return status.and_then([&] { return result_of_values(std::move(rest)...); });
  } else {
    return result_of_values(std::move(first), std::move(rest)...);
  }
}

/// Waits for `ended`, and calls `cancel` at an interrupt. `Arguments` are those of the handler.
template <class... Arguments>
auto await_completion(future<std::tuple<Arguments...>>& ended, auto cancel) {
  using outcome = decltype(result_of_completion(std::declval<Arguments>()...));
  const result<void> waited = access::completion(ended).wait();
  if (!waited) cancel();
  const shield patient;
  auto arguments = ended.get();
  if (!arguments) return outcome(failed_with<typename outcome::value_type>(std::errc::operation_canceled));
  outcome got = std::apply([](auto&... each) { return result_of_completion(std::move(each)...); }, *arguments);
  if (!waited && got.error() == std::errc::operation_canceled) return failed_with<typename outcome::value_type>(waited);
  return got;
}

#if BOOST_VERSION >= 107700
/// A signal isn't thread-safe, so it is emitted on a strand that all the operation's handlers run on too. The strand is
/// let go of with the last handler, because its io_context may be destroyed before the fiber goes on.
template <class Executor>
class asio_cancellation : public std::enable_shared_from_this<asio_cancellation<Executor>> {
 public:
  explicit asio_cancellation(const Executor& executor) : strand_(boost::asio::make_strand(executor)) {}

  auto bind(auto handler) {
    std::shared_ptr<asio_cancellation> until_end(this, [kept = this->shared_from_this()](auto* self) { self->end(); });
    auto last = [until_end = std::move(until_end), inner = std::move(handler)](auto&&... given) mutable {
      until_end.reset();
      inner(std::forward<decltype(given)>(given)...);
    };
    return boost::asio::bind_executor(*strand_, boost::asio::bind_cancellation_slot(signal_.slot(), std::move(last)));
  }

  void request() {
    const std::lock_guard guard(lock_);
    if (!strand_) return;
    boost::asio::post(*strand_, [self = this->shared_from_this()] {
      if (self->strand_) self->signal_.emit(boost::asio::cancellation_type::all);
    });
  }

 private:
  void end() {
    const std::lock_guard guard(lock_);
    strand_.reset();
  }

  spin_lock lock_;
  std::optional<boost::asio::strand<std::decay_t<Executor>>> strand_;
  boost::asio::cancellation_signal signal_;
};
#endif

template <class... Arguments>
struct fiber_operation {
  using return_type = decltype(result_of_completion(std::declval<Arguments>()...));

  template <class Initiation, class... Rest>
  [[nodiscard]] static return_type initiate(Initiation&& start, use_fiber_t /*token*/, Rest&&... rest) {
    if (const result<void> may_start = this_fiber::checkpoint(); !may_start)
      return failed_with<typename return_type::value_type>(may_start);
    promise<std::tuple<Arguments...>> completion;
    auto ended = completion.get_future();
    auto handler = [completion = std::move(completion)](Arguments... given) {
      completion.set_value(std::tuple<Arguments...>(std::move(given)...));
    };
#if BOOST_VERSION >= 107700
    if constexpr (requires { start.get_executor(); }) {
      const auto shared = std::make_shared<asio_cancellation<decltype(start.get_executor())>>(start.get_executor());
      std::forward<Initiation>(start)(shared->bind(std::move(handler)), std::forward<Rest>(rest)...);
      return await_completion(ended, [&] { shared->request(); });
    } else
#endif
    {
      std::forward<Initiation>(start)(std::move(handler), std::forward<Rest>(rest)...);
      return await_completion(ended, [] {});
    }
  }
};

}  // namespace detail
}  // namespace weft

/// @cond
template <class... Arguments>
class boost::asio::async_result<weft::use_fiber_t, void(Arguments...)>
    : public weft::detail::fiber_operation<std::decay_t<Arguments>...> {};
/// @endcond
