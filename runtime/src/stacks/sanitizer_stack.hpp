// Tells ASan, LSan, TSan and valgrind of stacks and of the switches between them.
#pragma once

#include <cstddef>

#include "runtime/src/base/sanitizers.hpp"
#include "runtime/src/stacks/stack.hpp"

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
    // LSan scans the stacks of threads only, and would call whatever a parked fiber holds a leak. It reads every word
    // of a region, so it is given the depths of a large stack only once something has been parked there.
    constexpr std::size_t usual_depth = 512 << 10;
    top_ = memory.top;
    size_ = memory.size();
    scanned_ = size_ < usual_depth ? size_ : usual_depth;
    __lsan_register_root_region(top_ - scanned_, scanned_);
  }

  void destroy(const stack& memory, const void* lowest_frame) noexcept {
    __lsan_unregister_root_region(top_ - scanned_, scanned_);
    // Only frames that never returned are poisoned. Unpoisoning more would make an eighth of that resident for good.
    const auto* const in_use = static_cast<const std::byte*>(lowest_frame);
    const std::byte* const first = in_use >= memory.bottom && in_use < memory.top ? in_use : memory.bottom;
    __asan_unpoison_memory_region(first, static_cast<std::size_t>(memory.top - first));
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
    if (scanned_ != size_) scan_all_if_deep();
    __sanitizer_start_switch_fiber(&fake_frames_, next_memory.bottom, next_memory.size());
  }
  void arrive() noexcept { __sanitizer_finish_switch_fiber(fake_frames_, nullptr, nullptr); }

 private:
  // Its frame lies about where the switch is going to save the registers, for which a page is room enough.
  [[gnu::noinline]] void scan_all_if_deep() noexcept {
    const auto* const frame = static_cast<const std::byte*>(__builtin_frame_address(0));
    if (frame > top_ - scanned_ + 4096 && frame < top_) return;
    __lsan_register_root_region(top_ - size_, size_);
    __lsan_unregister_root_region(top_ - scanned_, scanned_);
    scanned_ = size_;
  }

  void* fake_frames_ = nullptr;
  const std::byte* top_ = nullptr;
  std::size_t size_ = 0, scanned_ = 0;
#elif defined(WEFT_TSAN)
  void adopt_thread() noexcept { fiber_ = __tsan_get_current_fiber(); }
  void create(const stack& /*memory*/) noexcept { fiber_ = __tsan_create_fiber(0); }
  void destroy(const stack& /*memory*/, const void* /*lowest_frame*/) noexcept { __tsan_destroy_fiber(fiber_); }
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
  void destroy(const stack& /*memory*/, const void* /*lowest_frame*/) const noexcept {
    VALGRIND_STACK_DEREGISTER(valgrind_id_);
  }
#else
  void create(const stack& /*memory*/) noexcept {}
  void destroy(const stack& /*memory*/, const void* /*lowest_frame*/) noexcept {}
#endif
  void leave_for(sanitizer_stack& /*next*/, const stack& /*next_memory*/) noexcept {}
  void arrive() noexcept {}

 private:
  [[maybe_unused]] unsigned valgrind_id_ = 0;
#endif
};

}  // namespace weft::detail
