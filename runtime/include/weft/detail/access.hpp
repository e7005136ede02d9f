#pragma once

namespace weft::detail {

/// The friend through which one part of weft reaches into a public type of another.
struct access {
  static auto& core(const auto& channel) noexcept { return channel.core(); }
  static auto& children(const auto& handle) noexcept { return handle.children(); }
  static auto seat(auto& awaited) noexcept { return awaited.seat(); }
  static bool was_set_since(const auto& event, const auto& seat) noexcept { return event.was_set_since(seat); }
  static auto& completion(const auto& future) noexcept { return future.completion(); }
  static auto& cursor(auto& subscription) noexcept { return subscription.cursor(); }
  static bool take(auto& semaphore) noexcept { return semaphore.take(); }
  static auto taken_permit(auto& semaphore) noexcept { return semaphore.taken_permit(); }
  static auto key(const auto& socket) noexcept { return socket.key(); }
};

}  // namespace weft::detail
