// A stream's lock is recursive and belongs to the thread, and stdio takes it without passing the hook. So a hooked call
// under one must not park: the next fiber would walk into the middle of the stream's buffer.
#include <cerrno>
#include <memory>
#include <new>

#include "io/hook/base/held_locks.hpp"
#include "io/hook/base/real_calls.hpp"

namespace weft::detail {

namespace {

/// glibc calls a custom stream's functions under its lock.
struct custom_stream {
  template <auto Function, class... Arguments>
  static auto forward(void* erased, Arguments... arguments) {
    const auto& self = *static_cast<const custom_stream*>(erased);
    const holding beneath(&held_locks::libc_lock);
    return (self.functions.*Function)(self.cookie, arguments...);
  }

  static int close(void* erased) {
    const std::unique_ptr<custom_stream> self(static_cast<custom_stream*>(erased));
    return self->functions.close ? forward<&cookie_io_functions_t::close>(erased) : 0;
  }

  void* cookie;
  cookie_io_functions_t functions;
};

}  // namespace

}  // namespace weft::detail

using namespace weft::detail;

WEFT_HOOK void flockfile(FILE* stream) noexcept {
  real::flockfile(stream);
  held_locks::add(&held_locks::stream_lock);
}

WEFT_HOOK int ftrylockfile(FILE* stream) noexcept {
  const int outcome = real::ftrylockfile(stream);
  if (outcome == 0) held_locks::add(&held_locks::stream_lock);
  return outcome;
}

WEFT_HOOK void funlockfile(FILE* stream) noexcept {
  real::funlockfile(stream);
  held_locks::remove(&held_locks::stream_lock);
}

WEFT_HOOK FILE* fopencookie(void* cookie, const char* mode, cookie_io_functions_t functions) noexcept {
  using table = cookie_io_functions_t;
  auto* wrapped = new (std::nothrow) custom_stream{cookie, functions};
  if (!wrapped) return errno = ENOMEM, nullptr;
  if (functions.read) functions.read = custom_stream::forward<&table::read>;
  if (functions.write) functions.write = custom_stream::forward<&table::write>;
  if (functions.seek) functions.seek = custom_stream::forward<&table::seek>;
  functions.close = custom_stream::close;
  FILE* stream = real::fopencookie(wrapped, mode, functions);
  if (!stream) delete wrapped;
  return stream;
}
