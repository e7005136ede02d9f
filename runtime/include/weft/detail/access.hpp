#pragma once

namespace weft::detail {

/// The friend through which select reaches what it waits on.
struct access {
  static auto& core(const auto& channel) noexcept { return channel.core(); }
  static auto& children(const auto& handle) noexcept { return handle.children(); }
};

}  // namespace weft::detail
