// Waits for child processes and for locks on files.
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/hook/scripts.hpp"

namespace {

using process_wait = scripted;

pid_t start_sleeper() {
  std::string program = "sleep", seconds = "1000";
  const std::array<char*, 3> arguments{program.data(), seconds.data(), nullptr};
  pid_t child = 0;
  EXPECT_EQ(posix_spawnp(&child, "sleep", nullptr, nullptr, arguments.data(), environ), 0);
  return child;
}

TEST_F(process_wait, gives_the_child_that_ended_or_stopped_in_each_form) {
  expect_both("0 1 19 1 9 1 9 1 9 1 9 0 9 ECHILD ECHILD", [](scene& s) {
    pid_t child = start_sleeper();
    int status = 0;
    auto send_soon = [&](int number) { s.when_waiting([&, number] { kill(child, number); }); };
    s.join(), s.note(waitpid(child, &status, WNOHANG));
    send_soon(SIGSTOP), s.note(waitpid(child, &status, WUNTRACED) == child), s.note(WSTOPSIG(status));
    const std::vector<std::function<pid_t()>> waits{
        [&] { return waitpid(child, &status, 0); }, [&] { return wait(&status); },
        [&] { return wait3(&status, 0, nullptr); }, [&] { return wait4(child, &status, 0, nullptr); }};
    for (const auto& each : waits) {
      send_soon(SIGKILL), s.note(each() == child), s.note(WTERMSIG(status));
      s.join(), child = start_sleeper();
    }
    siginfo_t details{};
    send_soon(SIGKILL), s.note(waitid(P_PID, child, &details, WEXITED)), s.note(details.si_status);
    s.note(waitpid(child, &status, 0));
    s.note(waitid(P_ALL, 0, &details, WEXITED));
  });
}

TEST_F(process_wait, for_a_shell_gives_its_status) {
  expect_both("3 3", [](scene& s) {
    const auto ends = s.pipe();
    const std::string command = "read line </dev/fd/" + std::to_string(ends[0]) + "; exit 3";
    s.when_waiting([&] { put(ends[1], "\n"); });
    const int status = system(command.c_str());
    s.say(std::to_string(WEXITSTATUS(status)));
    FILE* stream = popen(command.c_str(), "r");
    s.when_waiting([&] { put(ends[1], "\n"); });
    const int closed = pclose(stream);
    s.say(std::to_string(WEXITSTATUS(closed)));
    s.join();
  });
}

TEST_F(process_wait, for_a_lock_on_a_file_ends_when_that_is_released) {
  const temporary_folder folder;
  expect_both("0 EAGAIN 0 EBADF 0 0 0 0 0 EAGAIN 0", [&](scene& s) {
    auto open_it = [&] { return s.own(open((folder.path / "lock").c_str(), O_RDWR | O_CREAT, 0600)); };
    const int held = open_it(), wanted = open_it();
    s.note(flock(held, LOCK_EX));
    s.note(flock(wanted, LOCK_SH | LOCK_NB));
    s.when_waiting([&] { flock(held, LOCK_UN); });
    s.note(flock(wanted, LOCK_SH));
    s.note(flock(-1, LOCK_EX));

    // An open file's lock holds up the process's own, too.
    auto range = [](int fd, int command, short type) {
      struct flock whole{.l_type = type, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
      return fcntl(fd, command, &whole);
    };
    auto hold_until_waiting = [&] {
      s.note(range(held, F_OFD_SETLK, F_WRLCK)), s.when_waiting([&] { range(held, F_OFD_SETLK, F_UNLCK); });
    };
    hold_until_waiting(), s.note(range(wanted, F_OFD_SETLKW, F_WRLCK)), range(wanted, F_OFD_SETLK, F_UNLCK);
    hold_until_waiting(), s.note(range(wanted, F_SETLKW, F_WRLCK)), range(wanted, F_SETLK, F_UNLCK);
    hold_until_waiting(), s.note(lockf(wanted, F_TLOCK, 0)), s.note(lockf(wanted, F_LOCK, 0));
    s.join();
  });
}

TEST(process_waits, take_no_thread_of_the_blocking_pool) {
  const temporary_folder folder;
  weft::runtime pool({.workers = 1, .blocking_threads = 1});
  int inside = 0;
  fan_out(pool, 20, [&](int) {
    const weft::detail::scoped_fd file(open((folder.path / "lock").c_str(), O_RDWR | O_CREAT, 0600));
    EXPECT_EQ(flock(file.get(), LOCK_EX), 0);
    EXPECT_EQ(++inside, 1);
    weft::blocking([] { usleep(100); });
    --inside;
  });
}

TEST(spawned_processes, do_not_inherit_the_one_cpu_of_a_pinned_worker) {
  auto cpus_of_child = [] {
    std::array<char, 16> count{};
    FILE* child = popen("nproc", "r");  // NOLINT(cert-env33-c)
    EXPECT_TRUE(fgets(count.data(), count.size(), child) && pclose(child) == 0);
    return std::string(count.data());
  };
  const std::string all = cpus_of_child();
  weft::runtime({.workers = 1, .pin_workers = true}).run([&] {
    EXPECT_EQ(cpus_of_child(), all);
    EXPECT_EQ(std::system(("test $(nproc) = " + all).c_str()), 0);  // NOLINT(cert-env33-c)
    cpu_set_t own;
    EXPECT_TRUE(sched_getaffinity(0, sizeof own, &own) == 0 && CPU_COUNT(&own) == 1);
  });
}

}  // namespace
