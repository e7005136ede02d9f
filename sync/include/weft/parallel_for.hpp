// A loop on every worker.
//
//   weft::parallel_for(images, [](image& one) { one.sharpen(); }).value();
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <weft/result.hpp>

namespace weft {
namespace detail {

/// Calls `some(context, begin, end)` for stretches that together are all from zero up to `count`.
result<void> run_in_parallel(std::size_t count, result<void> (*some)(void*, std::size_t, std::size_t), void* context);
[[noreturn]] void refuse_negative_count(std::intmax_t count);

}  // namespace detail

/// Calls `f(index)` once for each index from zero up to `count`, in no order, on as many fibers as there are workers.
/// They have the caller's deadline, priority and `inherited` values, and share the one `f`. A fiber that runs out takes
/// half of what another has left.
///
/// It returns only when no call is under way. It stops early at an interrupt, at an exception, which it rethrows, or if
/// `f` returns a result that is a failure. Throws std::invalid_argument if `count` is negative.
template <std::integral Count, std::invocable<Count> F>
[[nodiscard]] result<void> parallel_for(Count count, F&& f) {
  if constexpr (std::is_signed_v<Count>)
    if (count < 0) detail::refuse_negative_count(count);
  auto some = [&f](std::size_t begin, std::size_t end) -> result<void> {
    for (; begin != end; ++begin) {
      if constexpr (detail::is_result<std::remove_cvref_t<std::invoke_result_t<F&, Count>>>) {
        if (const auto& outcome = std::invoke(f, static_cast<Count>(begin)); !outcome) return outcome.error();
      } else {
        static_cast<void>(std::invoke(f, static_cast<Count>(begin)));
      }
    }
    return {};
  };
  return detail::run_in_parallel(
      static_cast<std::size_t>(count),
      [](void* erased, std::size_t begin, std::size_t end) {
        return (*static_cast<decltype(some)*>(erased))(begin, end);
      },
      &some);
}

/// The same with `f(element)`, for a range with random access.
template <std::ranges::random_access_range Range, std::invocable<std::ranges::range_reference_t<Range>> F>
  requires std::ranges::sized_range<Range>
[[nodiscard]] result<void> parallel_for(Range&& range, F&& f) {
  const auto first = std::ranges::begin(range);
  return parallel_for(static_cast<std::size_t>(std::ranges::size(range)), [&](std::size_t index) {
    return std::invoke(f, first[static_cast<std::ranges::range_difference_t<Range>>(index)]);
  });
}

}  // namespace weft
