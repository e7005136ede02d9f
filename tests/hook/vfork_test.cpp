#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/hook/scripts.hpp"
#include "tests/support/seccomp.hpp"

extern "C" [[gnu::returns_twice]] pid_t __vfork() noexcept;  // NOLINT(bugprone-reserved-identifier): glibc's name.

namespace {

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
[[gnu::noinline]] pid_t start_by_vfork(const std::function<int()>& body) {
  const pid_t child = vfork();
  if (child == 0) _exit(body());
  return child;
}

[[gnu::noinline]] pid_t start_by_its_other_name(const std::function<int()>& body) {
  const pid_t child = __vfork();
  if (child == 0) _exit(body());
  return child;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)

int exit_code_of_child(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

using a_child_of_vfork = on_workers<1>;

TEST_F(a_child_of_vfork, runs_no_other_fiber_while_it_waits_and_its_parent_parks_again) {
  scene s;
  const auto silent = s.unix_pair();
  const timeval moment{0, 1000};
  ASSERT_EQ(setsockopt(silent[0], SOL_SOCKET, SO_RCVTIMEO, &moment, sizeof moment), 0);
  sem_t empty;
  sem_init(&empty, 0, 0);

  for (const auto start : {start_by_vfork, start_by_its_other_name})
    pool->run([&] {
      bool other_has_run = false;
      auto other = weft::spawn([&] { other_has_run = true; });
      const pid_t child = start([&] {
        pollfd wanted{silent[0], POLLIN, 0};
        timespec soon{};
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_nsec = std::min(soon.tv_nsec + 1'000'000, 999'999'999L);
        const bool all_timed_out = sem_timedwait(&empty, &soon) == -1 && usleep(1000) == 0 &&
                                   poll(&wanted, 1, 1) == 0 && read(silent[0], s.buffer, 1) == -1 && errno == EAGAIN;
        return all_timed_out ? 7 : 1;
      });
      EXPECT_FALSE(other_has_run);
      while (!other_has_run) usleep(100);
      EXPECT_EQ(exit_code_of_child(child), 7);
    });
  sem_destroy(&empty);
}

TEST_F(a_child_of_vfork, replaces_and_closes_descriptors_without_touching_its_parents_calls) {
  scene s;
  const auto link = s.unix_pair(), other = s.unix_pair();
  auto reader = spawn_parked(*pool, [&] { return read(link[0], s.buffer, 9); });
  pool->run([&] {
    const std::size_t before = open_descriptors();
    const pid_t child = start_by_vfork([&] { return dup2(other[0], link[0]) == link[0] ? close(link[0]) : 1; });
    EXPECT_EQ(open_descriptors(), before);
    EXPECT_EQ(exit_code_of_child(child), 0);
  });
  EXPECT_EQ(write(link[1], "own", 3), 3);
  EXPECT_EQ(reader.get(), 3);
}

TEST_F(a_child_of_vfork, leaves_an_unhooked_parent_unhooked_and_works_on_a_thread) {
  on_fiber_and_thread([] {
    const weft::unhooked plain;
    EXPECT_EQ(exit_code_of_child(start_by_vfork([] { return 3; })), 3);
  });
  pool->run([] {
    const weft::unhooked plain;
    bool other_has_run = false;
    auto other = weft::spawn([&] { other_has_run = true; });
    EXPECT_EQ(exit_code_of_child(start_by_vfork([] { return 3; })), 3);
    usleep(1000);
    EXPECT_FALSE(other_has_run);
  });
}

TEST_F(a_child_of_vfork, does_not_inherit_a_pinned_workers_one_cpu) {
  auto count_cpus = [] {
    cpu_set_t allowed{};
    return sched_getaffinity(0, sizeof allowed, &allowed), std::min(CPU_COUNT(&allowed), 255);
  };
  const int all = count_cpus();
  weft::runtime({.workers = 1, .pin_workers = true}).run([&] {
    EXPECT_EQ(exit_code_of_child(start_by_vfork(count_cpus)), all);
    EXPECT_EQ(count_cpus(), 1);
  });
}

#if defined(__x86_64__) && !defined(WEFT_TSAN)  // elsewhere it is the same call as a thread's start
TEST(a_refused_vfork, sets_errno_and_leaves_the_fiber_hooked) {
  auto refused = [] {
    if (!filter_calls({SYS_vfork}, SECCOMP_RET_ERRNO | EAGAIN)) std::_Exit(1);
    weft::runtime({.workers = 1}).run([] {
      bool other_has_run = false;
      auto other = weft::spawn([&] { other_has_run = true; });
      const bool has_failed = start_by_vfork([] { return 0; }) == -1 && errno == EAGAIN;
      while (!other_has_run) usleep(100);
      std::_Exit(has_failed ? 7 : 2);
    });
  };
  EXPECT_EXIT(refused(), testing::ExitedWithCode(7), "");
}
#endif

}  // namespace
