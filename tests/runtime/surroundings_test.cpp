// What operators, daemons and libraries do to the process around a runtime.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <locale>
#include <sstream>

#include "tests/support/harness.hpp"
#include "tests/support/seccomp.hpp"
#include "tests/support/sockets.hpp"

namespace {

TEST(descriptors_of_workers, end_the_process_with_the_cause_when_they_are_closed) {
  auto close_them = [](bool on_fiber) {
    weft::runtime pool({.workers = 2});
    await_full_idle(pool);
    if (!on_fiber) closefrom(3);
    pool.run([] { closefrom(3), this_fiber::sleep_for(1h); });
  };
  EXPECT_DEATH(close_them(true), "which a worker waits on, was closed or replaced");
  EXPECT_DEATH(close_them(false), "which a worker waits on, was closed or replaced");
}

TEST(descriptors_of_weft, leave_0_to_2_to_a_daemon_that_began_without_them) {
  auto as_daemon = [] {
    for (const int fd : {0, 1, 2}) close(fd);
    weft::runtime pool({.workers = 2});
    const weft::signal_set signals({SIGUSR1});
    connection link;
    const weft::file null = weft::file::open("/dev/null").value();
    for (const int fd : {0, 1, 2})
      if (fcntl(fd, F_GETFD) != -1 || dup2(null.native_handle(), fd) != fd) std::_Exit(1);
    auto reader = spawn_parked(pool, [&] { return read_text(link.near); });
    std::_Exit(link.far.write_all("on") && reader.get() == "on" ? 7 : 2);
  };
  EXPECT_EXIT(as_daemon(), testing::ExitedWithCode(7), "");
}

TEST(messages, to_a_closed_pipe_raise_no_sigpipe) {
  auto warn = [] {
    std::signal(SIGPIPE, SIG_DFL);
    dup2(plain_pipe().writer.get(), STDERR_FILENO);
    weft::runtime({.workers = 1}).run([] {
      const weft::deadline passed(0s);
      for (int round = 0; round < 10'000; ++round) this_fiber::sleep_for(1s);
    });
    std::_Exit(7);
  };
  EXPECT_EXIT(warn(), testing::ExitedWithCode(7), "");
}

TEST(the_dump_signal, kills_no_process_whose_runtime_has_ended) {
  auto ask_late = [] {
    weft::runtime({.workers = 1, .dump_signal = SIGUSR1}).run([] {});
    std::_Exit(raise(SIGUSR1) + 7);
  };
  EXPECT_EXIT(ask_late(), testing::ExitedWithCode(7), "");
}

#ifndef WEFT_SANITIZED  // which ignores mlockall
TEST(under_mlockall, a_fiber_costs_only_the_pages_that_it_touches) {
  constexpr std::size_t room = 1 << 30;
  weft::runtime pool({.workers = 1});
  void* probe =
      mlockall(MCL_FUTURE) == 0 ? mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (probe == MAP_FAILED) munlockall();
  if (probe == MAP_FAILED) GTEST_SKIP() << "RLIMIT_MEMLOCK is too low";
  munmap(probe, room);

  const long resident = status_bytes("VmRSS"), locked = status_bytes("VmLck");
  std::vector<weft::task<>> parked(500);
  for (auto& each : parked) each = spawn_parked(pool, [] { this_fiber::sleep_for(1h); });
  EXPECT_LT(status_bytes("VmRSS") - resident, 500 * (16 << 10));
  EXPECT_GT(status_bytes("VmLck") - locked, 400 * (512 << 10));
  for (auto& each : parked) each.cancel();
}
#endif

// `./dev matrix systemd-filter` has the whole of systemd's filter, and more programs.
TEST(under_a_filter_that_kills, for_what_systemd_calls_resources_a_runtime_and_its_spares_run) {
  auto serve = [] {
    if (!filter_calls({SYS_ioprio_set, SYS_mbind, SYS_mincore, SYS_sched_setaffinity, SYS_sched_setattr,
                       SYS_sched_setparam, SYS_sched_setscheduler, SYS_set_mempolicy, SYS_setpriority, SYS_setrlimit},
                      SECCOMP_RET_KILL_PROCESS))
      std::_Exit(1);
    weft::runtime pool({.workers = 1, .spare_workers = 1});
    std::atomic<int> arrived = 0;
    fan_out(pool, 2, [&](int) { ++arrived, spin_until([&] { return arrived == 2; }); });
    std::_Exit(pool.run([] { return weft::blocking([] { return 7; }); }));
  };
  EXPECT_EXIT(serve(), testing::ExitedWithCode(7), "");
}

struct french_numbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '_'; }
  std::string do_grouping() const override { return "\1"; }
};

TEST(the_global_locale, changes_no_setting_dump_metric_or_trace) {
  const temporary_folder folder;
  std::locale::global(std::locale(std::locale::classic(), new french_numbers));
  setenv("WEFT_SEARCH_TIME", "1.5ms", 1);
  std::ostringstream text;
  {
    weft::runtime pool({.workers = 12, .trace_file = folder.path / "trace.json"});
    EXPECT_EQ(pool.settings().search_time, 1500us);
    fan_out(pool, 100, [](int) { this_fiber::yield(); });
    auto parked = spawn_parked(pool, [] { this_fiber::sleep_for(1h); });
    pool.dump(text);
    pool.write_metrics(text);
    parked.cancel();
  }
  text << std::ifstream(folder.path / "trace.json").rdbuf();
  EXPECT_THAT(text.str(), AllOf(HasSubstr("traceEvents"), Not(testing::ContainsRegex("[0-9]_[0-9]|[0-9],[0-9]"))));
}

}  // namespace
