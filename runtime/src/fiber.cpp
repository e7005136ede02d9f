#include "runtime/src/fiber.hpp"

#include <mutex>
#include <utility>

#include "runtime/src/explain/census.hpp"
#include "runtime/src/plain_thread.hpp"

namespace weft::detail {

// Neither thread-local has a destructor, so weft still works in the destructors of other thread-locals and of statics.
extern "C" {
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local atomic<fiber*> weft_running_fiber{nullptr};
}

namespace {

constinit thread_local plain_thread this_thread;

struct thread_cleanup {
  ~thread_cleanup() {
    this_thread.destroy_locals();
    this_thread.drop_extras();
  }
};

}  // namespace

[[gnu::noinline]] fiber& become_plain_thread() noexcept {
  this_thread.id_or_mark.store(reinterpret_cast<std::uintptr_t>(&this_thread) | fiber::thread_mark, relaxed);
  this_thread.luck = quick_random(&this_thread);
  weft_running_fiber.store(&this_thread, relaxed);
  census::enlist_this_thread();
  return this_thread;
}

atomic<fiber*>& current_fiber_slot() noexcept { return weft_running_fiber; }

void fiber::cancel(std::errc reason, wakeups& woken, pending_stops& stops) noexcept {
  // Sequentially consistent: pairs with the waiter, which opens its wait and then reads the flag.
  std::errc none{};
  cancelled.compare_exchange_strong(none, reason, seq_cst);
  if (word.cancel() == wait_word::verdict::won_asleep) woken.add(*this);
  const std::lock_guard guard(extras_lock);
  if (extras && extras->stop.stop_possible()) stops.add(extras->stop);
}

fiber_extras& fiber::need_extras() {
  if (!extras) {
    if (!host) thread_local const thread_cleanup cleanup;
    adopt_extras(std::make_unique<fiber_extras>());
  }
  return *extras;
}

void fiber::adopt_extras(std::unique_ptr<fiber_extras> made) noexcept {
  const std::lock_guard guard(extras_lock);
  extras = made.release();
}

void fiber::drop_extras() noexcept {
  std::unique_lock guard(extras_lock);
  const fiber_extras* dropped = std::exchange(extras, nullptr);
  guard.unlock();
  delete dropped;
}

message& operator<<(message& out, const fiber& named) noexcept {
  if (const std::uint64_t id = named.id()) {
    out << "fiber " << id;
  } else {
    out << "a plain thread";
  }
  if (named.extras && !named.extras->name.empty()) out << " " << quoted{named.extras->name};
  return out;
}

}  // namespace weft::detail
