#pragma once

namespace weft::detail {

class job;
class scheduler;

/// Runs `work` as a fiber of `target` that has a thread to itself. If it throws, the caller still owns the job.
void start_on_own_thread(scheduler& target, job& work);

/// Whether each of its fibers is to start as if with `own_thread`.
bool gives_every_fiber_a_thread(const scheduler& target) noexcept;

}  // namespace weft::detail
