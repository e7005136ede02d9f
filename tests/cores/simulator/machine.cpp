#include "tests/cores/simulator/machine.hpp"

#include <malloc.h>
#include <semaphore.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "runtime/src/base/cpu.hpp"
#include "runtime/src/base/quick_random.hpp"
#include "tests/cores/cores.hpp"
#include "tests/cores/simulator/costs.hpp"

extern "C" {
long __real_syscall(long number, ...);
decltype(pthread_create) __real_pthread_create;
}

namespace cores {

std::deque<core> all_cores;
core* running = nullptr;

namespace {

using namespace std::chrono_literals;
namespace fcontext = boost::context::detail;

constexpr std::size_t most_cores = 4096, stack_size = 1 << 20;
constexpr nanoseconds boot_time = 1000s, hung_after = 120s, longest_lead = 200ns;

/// When each core that isn't running runs next. It is a tournament tree of times, with the core's index in the low
/// bits.
class agenda {
 public:
  agenda() { keys_.fill(UINT64_MAX); }

  void set(const core& which, nanoseconds when) noexcept {
    std::size_t node = most_cores + which.index;
    keys_[node] = when > boot_time + hung_after ? UINT64_MAX : when.count() * most_cores + which.index;
    for (; node > 1; node /= 2) keys_[node / 2] = std::min(keys_[node], keys_[node ^ 1]);
  }
  nanoseconds time_of(const core& which) const noexcept { return time_at(most_cores + which.index); }
  nanoseconds earliest() const noexcept { return time_at(1); }
  core& first() const noexcept {
    if (keys_[1] == UINT64_MAX) fail("the program hangs");
    return all_cores[keys_[1] % most_cores];
  }

 private:
  nanoseconds time_at(std::size_t node) const noexcept { return nanoseconds(keys_[node] / most_cores); }

  std::array<std::uint64_t, 2 * most_cores> keys_;
};

agenda waiting;
weft::detail::quick_random seeds;

void set_thread_pointer(void* pointer) noexcept {
#if defined(__x86_64__)
  constexpr int hwcap2_fsgsbase = 2, arch_set_fs = 0x1002;
  static const bool has_instruction = getauxval(AT_HWCAP2) & hwcap2_fsgsbase;
  if (has_instruction) {
    asm volatile("wrfsbase %0" : : "r"(pointer) : "memory");
  } else {
    __real_syscall(SYS_arch_prctl, arch_set_fs, pointer);
  }
#else
  asm volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
#endif
}

void borrow_thread(core& borrower) {
  static sem_t has_started;
  sem_init(&has_started, 0, 0);
  const auto lend = [](void* to) -> void* {
    static_cast<core*>(to)->thread_pointer = __builtin_thread_pointer();
    sem_post(&has_started);
    for (;;) __real_syscall(SYS_ppoll, nullptr, 0UL, nullptr, nullptr, 0UL);
  };
  if (__real_pthread_create(&borrower.donor, nullptr, lend, &borrower) != 0) fail("can't start a thread");
  while (sem_wait(&has_started) != 0) continue;
}

void note_where_it_left(fcontext::transfer_t from) noexcept {
  if (from.data) static_cast<core*>(from.data)->resume_at = from.fctx;
}

void run_first() noexcept {
  core* const self = running;
  core& next = waiting.first();
  next.spent[std::size_t(activity::asleep)] += waiting.earliest() - next.now;
  next.now = waiting.earliest();
  next.is_asleep = false;
  waiting.set(next, never);
  if (&next == self) return;
  running = &next;
  set_thread_pointer(next.thread_pointer);
  note_where_it_left(fcontext::jump_fcontext(next.resume_at, self));
}

// The donor never ends, so the destructors of a core's thread-locals don't run.
void live(fcontext::transfer_t from) noexcept {
  note_where_it_left(from);
  running->body();
  wait_for_lower_clocks();
  running->has_ended = true;
  if (running->joiner) wake(*running->joiner);
  sleep_until(never);
}

}  // namespace

core& start_core(std::function<void()> body) {
  if (all_cores.size() == most_cores) fail("too many threads");
  core& made = all_cores.emplace_back();
  made.index = all_cores.size() - 1;
  made.body = std::move(body);
  made.now = running ? running->now : boot_time;
  made.is_asleep = true;
  void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) fail("can't map a stack");
  made.resume_at = fcontext::make_fcontext(static_cast<std::byte*>(stack) + stack_size, stack_size, live);
  borrow_thread(made);
  running ? wake(made) : waiting.set(made, boot_time);
  return made;
}

void boot(std::function<void()> body) {
  // Each core has a heap of its own, as on a large machine. So the parent's use of malloc moves no object to another
  // line.
  mallopt(M_ARENA_MAX, most_cores + 1);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  start_core(std::move(body));
  run_first();
  std::abort();
}

void advance(activity on, nanoseconds span) noexcept {
  running->now += span;
  running->spent[std::size_t(on)] += span;
  if (running->now > boot_time + hung_after) fail("the program runs for ever");
}

void spend(activity on, nanoseconds span) noexcept {
  advance(on, span);
  if (running->now > waiting.earliest() + longest_lead) wait_for_lower_clocks();
}

void wait_for_lower_clocks() noexcept {
  if (running->now <= waiting.earliest()) return;
  waiting.set(*running, running->now);
  run_first();
}

bool sleep_until(nanoseconds limit) noexcept {
  running->is_asleep = true;
  running->was_woken = false;
  waiting.set(*running, limit > boot_time + hung_after ? never : std::max(limit, running->now) + cost::wake_up_delay);
  run_first();
  return running->was_woken;
}

void wake(core& sleeper) noexcept {
  if (!sleeper.is_asleep || std::exchange(sleeper.was_woken, true)) return;
  advance(activity::waking, cost::waking);
  waiting.set(sleeper, std::min(waiting.time_of(sleeper), running->now + cost::wake_up_delay));
}

time_sheet time_sheet_of(const core& which) noexcept {
  time_sheet sheet = which.spent;
  // A core that is far ahead is in the middle of some work.
  sheet[std::size_t(which.is_asleep ? activity::asleep : activity::work)] += running->now - which.now;
  return sheet;
}

void fail(const char* why) noexcept {
  static_cast<void>(std::fprintf(stderr, "simulated cores: %s\n", why));
  _exit(1);
}

std::uint64_t next_seed() noexcept { return seeds.next(); }

void work(nanoseconds span) noexcept {
  advance(activity::work, span);
  wait_for_lower_clocks();
}

void run_in_child(std::uint64_t seed, std::span<std::byte> outcome, const std::function<void()>& program) {
  void* const shared = mmap(nullptr, outcome.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  static_cast<void>(std::fflush(nullptr));
  const pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    seeds = weft::detail::quick_random(seed);
    boot([&] {
      program();
      std::ranges::copy(outcome, static_cast<std::byte*>(shared));
      static_cast<void>(std::fflush(nullptr));
      _exit(0);
    });
  }
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  if (status == 0) std::copy_n(static_cast<const std::byte*>(shared), outcome.size(), outcome.begin());
  munmap(shared, outcome.size());
  if (status != 0) throw std::runtime_error("the simulation failed, with wait status " + std::to_string(status));
}

}  // namespace cores

void weft::detail::relax_cpu() noexcept { spend(cores::activity::spinning, cores::cost::pause); }

std::uint64_t weft::detail::cpu_ticks() noexcept {
  spend(cores::activity::clocks, cores::cost::counter_reading);
  return cores::running->now.count();
}
