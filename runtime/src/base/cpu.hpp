// What differs between x86-64 and aarch64, apart from the switch itself.
#pragma once

#include <cstddef>
#include <cstdint>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "weft runs on x86-64 and aarch64"
#endif

namespace weft::detail {

inline constexpr std::size_t cache_line = 64;

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// A counter that runs at a steady rate, which differs between machines.
inline std::uint64_t cpu_ticks() noexcept {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  std::uint64_t ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

/// Far fewer than it counts in so many nanoseconds, up to a second.
inline std::uint64_t cpu_ticks_well_within(std::uint64_t nanoseconds) noexcept {
#if defined(__x86_64__)
  return nanoseconds / 4;  // no x86-64 is as slow as 500 MHz
#else
  std::uint64_t per_second;
  asm("mrs %0, cntfrq_el0" : "=r"(per_second));
  return nanoseconds * per_second / 4'000'000'000;
#endif
}

/// Marks the calling function as the outermost frame, where unwinders and debuggers stop. It must never return.
[[gnu::always_inline]] inline void end_backtraces_here() noexcept {
  // The caller's frame pointer and the return address, for perf and valgrind, which follow those.
  auto* const link = static_cast<void* volatile*>(__builtin_frame_address(0));
  link[0] = nullptr;
  link[1] = nullptr;
#if defined(__x86_64__)
  asm volatile(".cfi_undefined rip");
#else
  asm volatile(".cfi_undefined x30");
#endif
}

/// The rounding mode and the other floating-point controls.
class float_mode {
 public:
  /// What a program starts with.
  float_mode() = default;

#if defined(__x86_64__)
  static constexpr bool saved_by_boost = true;

  static float_mode current() noexcept {
    constexpr std::uint32_t exception_flags = 0x3F;
    float_mode mode;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.sse_), "=m"(mode.x87_));
    mode.sse_ &= ~exception_flags;
    return mode;
  }
#else
  static constexpr bool saved_by_boost = false;

  static float_mode current() noexcept {
    float_mode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.fpcr_));
    return mode;
  }
#endif

  bool operator==(const float_mode&) const = default;

  /// Writing the controls stalls the pipeline, so it is done only when they differ.
  void restore() const noexcept {
    if (current() == *this) return;
#if defined(__x86_64__)
    asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(sse_), "m"(x87_));
#else
    asm volatile("msr fpcr, %0" : : "r"(fpcr_));
#endif
  }

 private:
#if defined(__x86_64__)
  std::uint32_t sse_ = 0x1F80;
  std::uint16_t x87_ = 0x037F;
#else
  std::uint64_t fpcr_ = 0;
#endif
};

}  // namespace weft::detail
