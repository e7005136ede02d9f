#include "io/hook/base/parking.hpp"

#include "io/hook/base/dynamic_loader.hpp"
#include "io/hook/base/known_libraries.hpp"

namespace weft::detail {

bool may_park(call_site site) noexcept {
  const fiber& self = current_fiber();
  if (!is_on_worker(self)) return true;
  return treatment_of(self, site.caller) != treatment::blocking && held_locks::can_all_be_listed() &&
         !is_beneath_loader();
}

}  // namespace weft::detail
