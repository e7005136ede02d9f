#pragma once

namespace weft::detail {

/// Whether `address` lies in one of this thread's thread-locals. Of the libraries that dlopen has loaded, it knows only
/// the one that `caller` is in.
bool is_thread_local(const void* address, const void* caller) noexcept;
/// The same for those of the modules that were loaded at the start.
bool is_static_thread_local(const void* address) noexcept;

}  // namespace weft::detail
