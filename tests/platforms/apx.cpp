// It has more values alive across a switch than there are registers.
#include <utility>

#include "runtime/src/stacks/context.hpp"

template <int... Index>
[[gnu::always_inline]] inline void keep_across(auto change, volatile long* values,
                                               std::integer_sequence<int, Index...>) {
  [&](auto... kept) __attribute__((always_inline)) {
    change();
    ([&](long value) { values[Index] = value; }(kept), ...);
  }(values[Index]...);
}

void switch_with_many_values(weft::detail::context& from, weft::detail::context& to, volatile long* values) {
  keep_across([&] { from.switch_to(to); }, values, std::make_integer_sequence<int, 24>());
}
