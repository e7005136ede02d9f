// Makes what a library keeps in thread-locals follow a fiber.
//
//   std::string id = "request 7";
//   set_log_context(id);
//   weft::on_switch scope([] { set_log_context(""); }, [&] { set_log_context(id); });
#pragma once

#include <cstdint>
#include <functional>
#include <weft/detail/compiler_check.hpp>

namespace weft {

namespace detail {
class carried_state;
}  // namespace detail

/// While it lives, `leave` runs each time before this fiber gives up its thread, and `enter` before it goes on, on
/// whichever thread that is. Neither runs when the scope begins or ends, and neither may wait or throw. Scopes nest:
/// the innermost leaves first and enters last. Children inherit none. On a thread of its own, a fiber never switches.
class on_switch {
 public:
  /// An empty function is skipped.
  [[nodiscard]] on_switch(std::function<void()> leave, std::function<void()> enter) noexcept;
  on_switch(const on_switch&) = delete;
  on_switch& operator=(const on_switch&) = delete;
  ~on_switch();

 private:
  friend class detail::carried_state;

  std::function<void()> leave_, enter_;
  std::uint64_t id_of_owner_ = 0;  // zero if it is on no worker
  std::uint32_t forks_ = 0;
  on_switch *outer_ = nullptr, *inner_ = nullptr;
};

}  // namespace weft
