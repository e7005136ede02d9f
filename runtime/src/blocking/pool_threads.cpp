#include "runtime/src/blocking/pool_threads.hpp"

#include <utility>

#include "runtime/src/fiber/hook_off.hpp"
#include "runtime/src/settings/cpu_claims.hpp"

namespace weft::detail {

int pool_threads::start(void* (*body)(void*), void* argument, std::size_t stack_size) noexcept {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const cpu_mask* cpus = mask_for_children()) pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus->data());
  if (stack_size != 0) pthread_attr_setstacksize(&attributes, stack_size);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  return error;
}

void pool_threads::end_calling_thread(std::unique_lock<spin_lock>& guard, bool is_closing) noexcept {
  const std::optional<pthread_t> before = is_closing ? std::exchange(last_ended_, pthread_self()) : std::nullopt;
  guard.unlock();
  if (!is_closing) pthread_detach(pthread_self());
  if (before) pthread_join(*before, nullptr);
}

void pool_threads::join_last(std::unique_lock<spin_lock>& guard) const noexcept {
  const std::optional<pthread_t> last = last_ended_;
  guard.unlock();
  const hook_off plain;
  if (last) pthread_join(*last, nullptr);
}

}  // namespace weft::detail
