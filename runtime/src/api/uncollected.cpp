#include <algorithm>
#include <chrono>
#include <optional>
#include <weft/detail/uncollected.hpp>

#include "runtime/src/base/message.hpp"
#include "runtime/src/wait/interrupts.hpp"

namespace weft::detail {
namespace {

/// A token bucket in one word. It has no lock, which a fork could leave held, and goes by the real clock even in a
/// simulation.
class line_allowance {
 public:
  /// If a line may be written now, it gives how many have been refused since the last.
  std::optional<std::uint64_t> take() noexcept {
    const clock::time_point now = std::chrono::steady_clock::now();
    for (clock::time_point full = full_at_.load(relaxed); full <= now + (burst - 1) * interval;)
      if (full_at_.compare_exchange_weak(full, std::max(full, now) + interval, relaxed))
        return refused_.exchange(0, relaxed);
    refused_.fetch_add(1, relaxed);
    return std::nullopt;
  }

 private:
  static constexpr int burst = 10;
  static constexpr std::chrono::seconds interval{1};

  atomic<clock::time_point> full_at_{};
  atomic<std::uint64_t> refused_{0};
};

constinit line_allowance lines_for_errors;

}  // namespace

void log_uncollected(const char* source, const std::exception_ptr& error) noexcept {
  message line;
  line << source << " ended with an exception that nobody collected: ";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    line << quoted{known.what()};
  } catch (...) {
    line << "it is not a std::exception";
  }
  line.log();
}

void log_uncollected(const char* source, std::error_code error) noexcept {
  if (!error || is_interrupt(error) || error == errc::closed) return;
  const std::optional<std::uint64_t> left_out = lines_for_errors.take();
  if (!left_out) return;
  message line;
  line << source << " ended with an error that nobody collected: ";
  try {
    line << quoted{error.message()};
  } catch (...) {
    line << "one of the category " << quoted{error.category().name()};
  }
  if (*left_out != 0) line << " (" << *left_out << " more since the last such line were not logged)";
  line.log();
}

}  // namespace weft::detail
