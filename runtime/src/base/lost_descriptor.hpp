#pragma once

namespace weft::detail {

/// For a worker's epoll or wake-up eventfd that the program has closed. The worker could only spin or hang, so this
/// aborts with the cause, unless the caller is ending the process anyway.
[[gnu::cold]] void stop_for_lost_descriptor(int fd) noexcept;

}  // namespace weft::detail
