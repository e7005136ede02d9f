// What ASan, LSan, TSan and valgrind have to be told of what weft does behind libc's back. Other builds pay nothing.
#pragma once

#include <cstddef>

#include "runtime/src/stack.hpp"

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

#if defined(WEFT_ASAN)
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#elif defined(WEFT_TSAN)
#include <sanitizer/tsan_interface.h>
#elif __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#endif

namespace weft::detail {

/// A sanitizer's view of one stack.
class sanitizer_stack {
 public:
#if defined(WEFT_ASAN)
  void adopt_thread() noexcept {}

  void create(const stack& memory) noexcept {
    // LSan scans the stacks of threads only, and would call whatever a parked fiber holds a leak.
    __lsan_register_root_region(memory.bottom, memory.size());
  }

  void destroy(const stack& memory) noexcept {
    __lsan_unregister_root_region(memory.bottom, memory.size());
    __asan_unpoison_memory_region(memory.bottom, memory.size());
    if (!fake_frames_) return;
    // ASan frees fake frames only when their stack is left for good, so act out a visit without switching.
    void* own_frames = nullptr;
    const void* own_bottom = nullptr;
    std::size_t own_size = 0;
    __sanitizer_start_switch_fiber(&own_frames, memory.bottom, memory.size());
    __sanitizer_finish_switch_fiber(fake_frames_, &own_bottom, &own_size);
    __sanitizer_start_switch_fiber(nullptr, own_bottom, own_size);
    __sanitizer_finish_switch_fiber(own_frames, nullptr, nullptr);
  }

  void leave_for(sanitizer_stack& /*next*/, const stack& next_memory) noexcept {
    __sanitizer_start_switch_fiber(&fake_frames_, next_memory.bottom, next_memory.size());
  }
  void arrive() noexcept { __sanitizer_finish_switch_fiber(fake_frames_, nullptr, nullptr); }

 private:
  void* fake_frames_ = nullptr;
#elif defined(WEFT_TSAN)
  void adopt_thread() noexcept { fiber_ = __tsan_get_current_fiber(); }
  void create(const stack& /*memory*/) noexcept { fiber_ = __tsan_create_fiber(0); }
  void destroy(const stack& /*memory*/) noexcept { __tsan_destroy_fiber(fiber_); }
  // Inlined even without optimisation: TSan's shadow call stack changes here, and a return would pop the wrong one.
  [[gnu::always_inline]] void leave_for(sanitizer_stack& next, const stack& /*next_memory*/) noexcept {
    __tsan_switch_to_fiber(next.fiber_, 0);
  }
  void arrive() noexcept {}

 private:
  void* fiber_ = nullptr;
#else
  void adopt_thread() noexcept {}
#if defined(VALGRIND_STACK_REGISTER)
  // It would take a switch to a nearby stack for a large frame.
  void create(const stack& memory) noexcept { valgrind_id_ = VALGRIND_STACK_REGISTER(memory.bottom, memory.top - 1); }
  void destroy(const stack& /*memory*/) const noexcept { VALGRIND_STACK_DEREGISTER(valgrind_id_); }
#else
  void create(const stack& /*memory*/) noexcept {}
  void destroy(const stack& /*memory*/) noexcept {}
#endif
  void leave_for(sanitizer_stack& /*next*/, const stack& /*next_memory*/) noexcept {}
  void arrive() noexcept {}

 private:
  [[maybe_unused]] unsigned valgrind_id_ = 0;
#endif
};

/// TSan takes a read from a socket to come after every earlier write to one, but sees only libc's wrappers.
#if defined(WEFT_TSAN)
inline char socket_traffic;
inline void announce_socket_write() noexcept { __tsan_release(&socket_traffic); }
inline void announce_socket_read() noexcept { __tsan_acquire(&socket_traffic); }
// It would take libc's next use of the number for a race with the last.
extern "C" void __sanitizer_syscall_pre_impl_close(long fd);
inline void announce_close(int fd) noexcept { __sanitizer_syscall_pre_impl_close(fd); }
#else
inline void announce_socket_write() noexcept {}
inline void announce_socket_read() noexcept {}
inline void announce_close(int /*fd*/) noexcept {}
#endif

/// For a call in which glibc shares memory under locks of its own, which TSan can't see.
#if defined(WEFT_TSAN)
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
int unwatched(auto call) {
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  const int outcome = call();
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  return outcome;
}
#else
int unwatched(auto call) { return call(); }
#endif

/// TSan puts a signal's handler off until the thread's next call that it knows of, unless it is told that the thread
/// sleeps. Before clang 19 it can't be told, so there the signal has to end the sleep.
#if defined(WEFT_TSAN)
inline constexpr bool signals_are_put_off = true;
extern "C" [[gnu::weak]] void __sanitizer_syscall_pre_impl_futex(long, long, long, long, long, long);
extern "C" [[gnu::weak]] void __sanitizer_syscall_post_impl_futex(long, long, long, long, long, long, long);
long announce_sleep(auto sleep) noexcept {
  if (__sanitizer_syscall_pre_impl_futex) __sanitizer_syscall_pre_impl_futex(0, 0, 0, 0, 0, 0);
  const long outcome = sleep();
  if (__sanitizer_syscall_post_impl_futex) __sanitizer_syscall_post_impl_futex(0, 0, 0, 0, 0, 0, 0);
  return outcome;
}
#else
inline constexpr bool signals_are_put_off = false;
long announce_sleep(auto sleep) noexcept { return sleep(); }
#endif

}  // namespace weft::detail
