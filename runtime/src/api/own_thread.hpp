#pragma once

namespace weft::detail {

class job;
class scheduler;

/// Runs `work` as a fiber of `target` that has a thread to itself. If it throws, the caller still owns the job.
void start_on_own_thread(scheduler& target, job& work);

}  // namespace weft::detail
