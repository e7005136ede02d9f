#pragma once

namespace weft::detail {

struct diagnostics {
  bool sees_turns() const { return false; }
  void turn_begins(const auto&...) {}
  void turn_ends(const auto&...) {}
  void renamed(const auto&...) {}
  void woke(const auto&) const {}
  void worker_woke() {}
};

}  // namespace weft::detail
