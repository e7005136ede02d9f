// Keeps `errno` right on a fiber that changes threads.
//
// glibc declares errno's address constant, so a compiler computes it once and keeps it across a call that waits. This
// header redefines the macro through a function that is called at every use. Define WEFT_KEEP_LIBC_ERRNO to opt out.
#pragma once

#include <cerrno>

namespace weft::detail {
int* errno_address() noexcept;
}

#ifndef WEFT_KEEP_LIBC_ERRNO
#undef errno
#define errno (*::weft::detail::errno_address())
#endif
