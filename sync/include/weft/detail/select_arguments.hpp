// What on_recv and its kin return. Each stands for size() cases: aim() describes them, and finish() runs the handler of
// the one that was completed.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <weft/channel.hpp>
#include <weft/detail/access.hpp>
#include <weft/detail/select_case.hpp>
#include <weft/semaphore.hpp>

namespace weft::detail {

template <class T>
concept select_argument = requires(std::remove_cvref_t<T> argument, select_case* cases) { argument.aim(cases); };

struct no_handler {
  void operator()(const auto&...) const noexcept {}
};

// A handler that doesn't fit gets this one error, and none from inside std::invoke.
template <class Handler, class... Arguments>
void call_handler(Handler& handler, Arguments&&... arguments) {
  static_assert(
      std::is_invocable_v<Handler&, Arguments...>,
      "this handler doesn't fit its case: on_recv's takes a result<T>, on_send's a result<void>, those of the "
      "_any forms a position before that, on_acquire's a permit, on_signal's an int, and all others nothing");
  if constexpr (std::is_invocable_v<Handler&, Arguments...>)
    std::invoke(handler, std::forward<Arguments>(arguments)...);
}

template <class T>
struct one_channel {
  using value_type = T;
  static constexpr bool is_single = true;

  static constexpr std::size_t size() noexcept { return 1; }
  void for_each(auto visit) const { visit(core); }
  static void call(auto& handler, std::size_t /*position*/, auto&& outcome) {
    call_handler(handler, std::forward<decltype(outcome)>(outcome));
  }

  channel_core& core;
};

template <class Range>
struct many_channels {
  using value_type = typename std::ranges::range_value_t<Range>::value_type;
  static constexpr bool is_single = false;

  std::size_t size() const { return std::ranges::size(channels); }
  void for_each(auto visit) const {
    for (const channel<value_type>& each : channels) visit(access::core(each));
  }
  static void call(auto& handler, std::size_t position, auto&& outcome) {
    call_handler(handler, position, std::forward<decltype(outcome)>(outcome));
  }

  const Range& channels;
};

template <class Channels, class Handler>
struct recv_argument : Channels {
  void aim(select_case* cases) {
    received.fail({});
    this->for_each([&](channel_core& from) { detail::aim(*cases++, select_case::kind::recv, &from, &received); });
  }
  void finish(std::size_t position, transfer_state state) {
    if (state == transfer_state::closed) received.fail(errc::closed);
    // Copying the whole result would wait for the narrow stores that have just filled it.
    if constexpr (std::is_scalar_v<typename Channels::value_type>)
      if (received) return this->call(handler, position, decltype(received)(*received));
    this->call(handler, position, std::move(received));
  }

  Handler handler;
  result<typename Channels::value_type> received = failure{};
};

/// The caller's own object, which only a send that wins moves from.
template <class T>
struct borrowed_value {
  explicit borrowed_value(T& original) noexcept : value(original) {}
  explicit borrowed_value(T&& original) noexcept : value(original) {}
  T* get() const noexcept { return std::addressof(value); }

  T& value;
};

/// A T that is made for each select from `Source`, which is a value or a reference.
template <class T, class Source>
struct copied_value {
  static_assert(std::is_convertible_v<Source, T>, "the value can't be sent on this channel");
  static_assert(!std::is_rvalue_reference_v<Source> || std::is_const_v<std::remove_reference_t<Source>> ||
                    std::is_trivially_copyable_v<std::remove_reference_t<Source>>,
                "converting this value would use it up even if the case loses: convert it to the channel's type first");

  explicit copied_value(Source original) : source(std::forward<Source>(original)) {}
  T* get() { return std::addressof(copy.emplace(std::forward<Source>(source))); }

  Source source;
  std::optional<T> copy;
};

template <class T, class Given>
using outgoing_value =
    std::conditional_t<(std::same_as<Given, T> && !std::is_scalar_v<T>) ||
                           (std::same_as<Given, T&> && !std::is_copy_constructible_v<T>),
                       borrowed_value<T>, copied_value<T, std::conditional_t<std::is_scalar_v<Given>, Given, Given&&>>>;

template <class Channels, class Value, class Handler>
struct send_argument : Channels {
  void aim(select_case* cases) {
    void* sent = value.get();
    this->for_each([&](channel_core& to) { detail::aim(*cases++, select_case::kind::send, &to, sent); });
  }
  void finish(std::size_t position, transfer_state state) {
    this->call(handler, position, state == transfer_state::closed ? result<void>(errc::closed) : result<void>());
  }

  Value value;
  Handler handler;
};

struct single_case {
  static constexpr bool is_single = true;
  static constexpr std::size_t size() noexcept { return 1; }
};

template <class Handler>
struct permit_argument : single_case {
  void aim(select_case* cases) { detail::aim(*cases, select_case::kind::permit, &source); }
  void finish(std::size_t /*position*/, transfer_state /*state*/) {
    call_handler(handler, access::taken_permit(source));
  }

  semaphore& source;
  Handler handler;
};

/// Any case that carries no value.
template <class Target, class Handler>
struct signal_argument {
  static constexpr bool is_single = true;
  static constexpr bool has_descriptor = std::same_as<Target, descriptor_interest>;

  static constexpr std::size_t size() noexcept { return 1; }
  void aim(select_case* cases) { aim_at(*cases, target); }
  void finish(std::size_t /*position*/, transfer_state /*state*/) { call_handler(handler); }

  Target target;
  Handler handler;
};

template <class Argument>
struct guarded_argument : Argument {
  void aim(select_case* cases) {
    if (enabled) Argument::aim(cases);
  }

  bool enabled;
};

template <class>
inline constexpr bool is_otherwise = false;
template <class Handler>
inline constexpr bool is_otherwise<signal_argument<default_case, Handler>> = true;

template <class Argument>
concept descriptor_argument = Argument::has_descriptor;

template <class... Arguments>
result<std::size_t> select_among(std::span<select_case> cases, std::span<select_case*> order, Arguments&... arguments) {
  [[maybe_unused]] select_case* next = cases.data();
  ((arguments.aim(next), next += arguments.size()), ...);
  const result<std::size_t> chosen =
      (descriptor_argument<Arguments> || ...) ? select_with_descriptors(cases, order) : select_one(cases, order);
  if (!chosen) return chosen;

  std::size_t index = 0, position = *chosen;
  [[maybe_unused]] auto finish_if_chosen = [&](auto& argument) {
    if (position < argument.size()) {
      argument.finish(position, cases[*chosen].exchange.state);
      return true;
    }
    position -= argument.size();
    ++index;
    return false;
  };
  static_cast<void>((finish_if_chosen(arguments) || ...));
  return index;
}

}  // namespace weft::detail
