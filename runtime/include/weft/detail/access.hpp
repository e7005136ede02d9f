#pragma once

namespace weft::detail {

/// The friend through which one part of weft reaches into a public type of another.
struct access {
  static auto& core(const auto& channel) noexcept { return channel.core(); }
  static auto& children(const auto& handle) noexcept { return handle.children(); }
  static auto seat(auto& event) noexcept { return event.seat(); }
  static auto key(const auto& socket) noexcept { return socket.key(); }
};

}  // namespace weft::detail
