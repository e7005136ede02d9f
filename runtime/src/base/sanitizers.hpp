// Which sanitizer this is built with, and what TSan has to be told of system calls that bypass libc. Other builds pay
// nothing.
#pragma once

#if defined(__SANITIZE_ADDRESS__)
#define WEFT_ASAN 1
#elif defined(__SANITIZE_THREAD__)
#define WEFT_TSAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WEFT_ASAN 1
#elif __has_feature(thread_sanitizer)
#define WEFT_TSAN 1
#endif
#endif

#if defined(WEFT_TSAN)
#include <sanitizer/tsan_interface.h>
#endif

namespace weft::detail {

/// TSan takes a read from a socket to come after every earlier write to one, but sees only libc's wrappers.
#if defined(WEFT_TSAN)
inline char socket_traffic;
inline void tell_tsan_of_socket_write() noexcept { __tsan_release(&socket_traffic); }
inline void tell_tsan_of_socket_read() noexcept { __tsan_acquire(&socket_traffic); }
// It would take libc's next use of the number for a race with the last.
extern "C" void __sanitizer_syscall_pre_impl_close(long fd);
inline void tell_tsan_of_close(int fd) noexcept { __sanitizer_syscall_pre_impl_close(fd); }
#else
inline void tell_tsan_of_socket_write() noexcept {}
inline void tell_tsan_of_socket_read() noexcept {}
inline void tell_tsan_of_close(int /*fd*/) noexcept {}
#endif

/// For a call in which glibc shares memory under locks of its own, which TSan can't see.
#if defined(WEFT_TSAN)
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
int hidden_from_tsan(auto call) {
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  const int outcome = call();
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  return outcome;
}
#else
int hidden_from_tsan(auto call) { return call(); }
#endif

/// TSan puts a signal's handler off until the thread's next call that it knows of, unless it is told that the thread
/// sleeps. Before clang 19 it can't be told, so there the signal has to end the sleep.
#if defined(WEFT_TSAN)
inline constexpr bool tsan_defers_signals = true;
extern "C" [[gnu::weak]] void __sanitizer_syscall_pre_impl_futex(long, long, long, long, long, long);
extern "C" [[gnu::weak]] void __sanitizer_syscall_post_impl_futex(long, long, long, long, long, long, long);
long sleep_known_to_tsan(auto sleep) noexcept {
  if (__sanitizer_syscall_pre_impl_futex) __sanitizer_syscall_pre_impl_futex(0, 0, 0, 0, 0, 0);
  const long outcome = sleep();
  if (__sanitizer_syscall_post_impl_futex) __sanitizer_syscall_post_impl_futex(0, 0, 0, 0, 0, 0, 0);
  return outcome;
}
#else
inline constexpr bool tsan_defers_signals = false;
long sleep_known_to_tsan(auto sleep) noexcept { return sleep(); }
#endif

}  // namespace weft::detail
