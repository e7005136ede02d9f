#include "runtime/src/dispatch/placement.hpp"

#include "runtime/src/dispatch/dispatcher.hpp"

namespace weft::detail {

dispatcher* placement::find_less_crowded_peer(const dispatcher& own) noexcept {
  constexpr std::uint64_t slack = 1;
  dispatcher& peer = own.crew()[(own.index() + looks_left_--) % own.crew().size()];
  return hooked_waits_.get() > peer.placement().hooked_waits_.get() + slack ? &peer : nullptr;
}

}  // namespace weft::detail
