#include "runtime/src/base/process_state.hpp"

#include <weft/detail/atomic.hpp>

#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

WEFT_PER_THREAD(is_exiting, bool);

namespace {

atomic<std::uint32_t> forks{0};

}  // namespace

std::uint32_t fork_count() noexcept { return forks.load(relaxed); }

void count_fork() noexcept { forks.fetch_add(1, relaxed); }

bool is_exiting_thread() noexcept { return is_exiting(); }

void mark_exiting_thread() noexcept { is_exiting() = true; }

}  // namespace weft::detail
