#pragma once

#include <sstream>
#include <string>

#include "tests/support/harness.hpp"

inline std::string dump_of(const weft::runtime& pool) {
  std::ostringstream text;
  pool.dump(text);
  return text.str();
}

/// The first in which every fiber has parked, and which matches `also`.
inline std::string settled_dump_of(const weft::runtime& pool, const char* also = ".") {
  const auto is_settled = testing::Matches(
      AllOf(testing::ContainsRegex(" 0 running, 0 runnable, [0-9]+ parked, 0 not"), testing::ContainsRegex(also)));
  std::string text;
  while (!is_settled(text)) text = dump_of(pool);
  return text;
}
