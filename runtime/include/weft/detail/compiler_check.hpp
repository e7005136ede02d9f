// The headers at the bottom of all others include this, before anything that an older compiler would stumble over.
#pragma once

#if __cplusplus < 202002L || (defined(__clang__) ? __clang_major__ < 16 : __GNUC__ < 12)
#error "weft needs g++ 12 or clang 19, or a later one, and -std=c++20"
// Only a missing file stops the compiler, which would otherwise bury that line under hundreds of others.
#include <weft needs a newer compiler>
#endif
