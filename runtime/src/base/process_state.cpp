#include "runtime/src/base/process_state.hpp"

#include <weft/detail/atomic.hpp>

namespace weft::detail {
namespace {

atomic<std::uint32_t> forks{0};
constinit thread_local bool exiting = false;

}  // namespace

std::uint32_t fork_count() noexcept { return forks.load(relaxed); }

void count_fork() noexcept { forks.fetch_add(1, relaxed); }

bool is_exiting_thread() noexcept { return exiting; }

void mark_exiting_thread() noexcept { exiting = true; }

}  // namespace weft::detail
