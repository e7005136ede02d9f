#pragma once

#include <csignal>
#include <cstdint>
#include <cstring>

namespace weft::detail {

/// A bit for each signal, as the kernel has them.
inline std::uint64_t bits_of(const sigset_t& signals) noexcept {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &signals, sizeof bits);
  return bits;
}

/// Of the `unhooked` scopes and signal handlers that the caller is in. This bit counts as a handler too.
std::uint32_t& unhooked_count() noexcept;
inline constexpr std::uint32_t in_child_of_vfork = 1U << 31;

/// It stays true on a fiber or thread that has left a handler by siglongjmp.
bool is_in_signal_handler() noexcept;

/// Whether the program has ever set a handler, other than for a fault.
bool has_signal_handlers() noexcept;

/// Whether the signal that this thread handled last was set up with SA_RESTART. It keeps `errno`.
bool last_handler_restarts_calls() noexcept;

}  // namespace weft::detail
