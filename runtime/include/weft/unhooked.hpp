// Turns weft::hook off for a scope, for code that must not be switched away from.
//
//   weft::unhooked plain;
//   legacy_log(message);  // holds a spin lock of its own while it writes
#pragma once

namespace weft {

/// Until it is destroyed, this fiber's libc calls are libc's own, and block the worker if they wait. Children don't
/// inherit it. Without weft::hook it changes nothing.
class unhooked {
 public:
  [[nodiscard]] unhooked() noexcept;
  unhooked(const unhooked&) = delete;
  unhooked& operator=(const unhooked&) = delete;
  ~unhooked();
};

}  // namespace weft
