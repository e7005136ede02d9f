// The one entry belongs to the model, which makes it afresh for each schedule.
#pragma once

#include <cstddef>

namespace weft::detail {

template <class Entry>
struct sparse_table {
  static constexpr std::size_t limit = 100;

  Entry& operator[](std::size_t) { return *only; }
  Entry* find(std::size_t) { return only; }
  Entry* make(std::size_t) { return only; }
  void for_each(auto visit) { visit(*only); }

  static inline Entry* only;
};

}  // namespace weft::detail
