#pragma once

namespace weft::detail {

/// A call of a hook.
struct call_site {
  const char* name;
  const void* caller;  // the return address, which tells whose call it is
};

/// Only for the body of a hook itself.
#define WEFT_SITE (::weft::detail::call_site{__func__, __builtin_return_address(0)})

}  // namespace weft::detail
