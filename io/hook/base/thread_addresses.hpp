// C code keeps the addresses of `errno` and `h_errno` across a call, in a register or on its stack. Those are the only
// places, so a fiber that was moved can mend them itself.
#pragma once

namespace weft::detail {

/// As errno_address().
int* h_errno_address() noexcept;

/// `old_errno` is where `errno` was on the fiber's last thread.
void mend_thread_addresses(const int* old_errno) noexcept;

}  // namespace weft::detail
