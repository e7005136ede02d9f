// A forked child has only the thread that forked. Most go on to exec, so nothing is said until one shows that it
// expected more.
#pragma once

#include <cstdint>

namespace weft::detail {

/// In the child: so many fibers are not there.
void note_fibers_left_in_parent(std::uint64_t count) noexcept;
/// For a child that goes on to start fibers. It says so once, if there were any.
void tell_of_fibers_left_in_parent() noexcept;

/// For the fiber that forked, when its function has returned in the child.
[[noreturn, gnu::cold]] void end_forked_child() noexcept;

}  // namespace weft::detail
