#include "runtime/src/settings/cpu_claims.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/src/base/per_thread.hpp"

namespace weft::detail {

WEFT_PER_THREAD(mask_from_before, const cpu_mask*);

namespace {

struct claims_of_process {
  std::mutex lock;
  std::array<std::uint32_t, sizeof(cpu_mask) * 8> workers_on{};
  std::size_t runtimes = 0;
  pthread_attr_t programs_defaults{};
};
constinit claims_of_process claims;

void start_threads_with(const cpu_mask& mask) noexcept {
  pthread_attr_t defaults;
  pthread_getattr_default_np(&claims.programs_defaults);
  pthread_getattr_default_np(&defaults);
  pthread_attr_setaffinity_np(&defaults, sizeof mask, mask.data());
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
}

// The main thread's, because the one that starts a runtime may have confined itself.
cpu_mask mask_of_process(cpu_mask mask) noexcept {
  sched_getaffinity(getpid(), sizeof mask, mask.data());
  return mask;
}

void restore_programs_defaults() noexcept {
  pthread_setattr_default_np(&claims.programs_defaults);
  pthread_attr_destroy(&claims.programs_defaults);
}

}  // namespace

cpu_claims::cpu_claims(const resolved_settings& settings) {
  before_ = mask_before_pinning();
  if (!settings.pin_workers && settings.worker_cpus.empty()) return;
  listed_ = parse_cpu_list(settings.worker_cpus);
  const std::vector<int> choice = listed_.empty() ? cpus_of(before_) : listed_;
  pinned_.resize(settings.pin_workers ? settings.workers : 0);

  const std::lock_guard guard(claims.lock);
  auto workers_on = [](int cpu) -> std::uint32_t& { return claims.workers_on[static_cast<std::size_t>(cpu)]; };
  for (int& cpu : pinned_) ++workers_on(cpu = std::ranges::min(choice, {}, workers_on));
  if (claims.runtimes++ == 0) start_threads_with(mask_of_process(before_));
}

cpu_claims::~cpu_claims() {
  if (!confines()) return;
  const std::lock_guard guard(claims.lock);
  for (const int cpu : pinned_) --claims.workers_on[static_cast<std::size_t>(cpu)];
  if (--claims.runtimes == 0) restore_programs_defaults();
}

int cpu_claims::confine(pthread_t thread, std::size_t index) const noexcept {
  const std::span<const int> cpus = index < pinned_.size() ? std::span(&pinned_[index], 1) : listed_;
  const cpu_mask mask = cpus.empty() ? before_ : mask_of(cpus);
  // Even one that isn't confined must not keep the default mask in place of its creator's.
  if (const std::lock_guard guard(claims.lock); claims.runtimes == 0) return 0;
  return pthread_setaffinity_np(thread, sizeof mask, mask.data());
}

void cpu_claims::confine_this_spare(std::size_t index) const noexcept { confine(pthread_self(), index); }

void cpu_claims::adopt_thread() const noexcept {
  if (confines()) mask_from_before() = &before_;
}

void cpu_claims::reset_after_fork() noexcept {
  if (const cpu_mask* mask = std::exchange(mask_from_before(), nullptr))
    sched_setaffinity(0, sizeof *mask, mask->data());
  if (claims.runtimes == 0) return void(std::construct_at(&claims.lock));
  restore_programs_defaults();
  std::construct_at(&claims);
}

cpu_mask mask_before_pinning() { return mask_from_before() ? *mask_from_before() : affinity_mask(); }

const cpu_mask* mask_for_children() noexcept { return mask_from_before(); }

}  // namespace weft::detail
