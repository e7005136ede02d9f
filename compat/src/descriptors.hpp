#pragma once

namespace weft::libtask {

/// Lets the other tasks run until `fd` is ready. If it never will be, it returns false and sets `errno`.
bool await_descriptor(int fd, bool to_write);

}  // namespace weft::libtask
