#include <sched.h>

#include <csignal>
#include <fstream>
#include <set>

#include "runtime/src/settings/cpu_budget.hpp"
#include "tests/support/harness.hpp"

namespace {

/// Sets an environment variable for a scope.
struct variable {
  variable(const char* key, const char* value) : name(key) { setenv(name, value, 1); }
  variable(const variable&) = delete;
  variable& operator=(const variable&) = delete;
  ~variable() { unsetenv(name); }

  const char* name;
};

weft::options settings_with(const char* name, const char* value) {
  const variable set(name, value);
  return weft::runtime().settings();
}

TEST(settings, read_values_as_people_type_them) {
  for (const char* text : {"3", " 3", "3\r\n", "+3", "03", "3.0"})
    EXPECT_EQ(settings_with("WEFT_WORKERS", text).workers, 3) << text;
  for (const char* text : {"65536", "64k", "64K", "64KiB", "64 kb", "\t64 KIB ", "0.0625M", "65536 bytes", "64Ki"})
    EXPECT_EQ(settings_with("WEFT_STACK_SIZE", text).stack_size, 65536) << text;
  for (const char* text : {"1500us", "1.5ms", "1.5 MS", "1500µs", "1500000 ns", "0.0015s"})
    EXPECT_EQ(settings_with("WEFT_SEARCH_TIME", text).search_time, 1500us) << text;
  for (const char* text : {"1", "on", "ON", " Yes", "True "})
    EXPECT_EQ(settings_with("WEFT_PIN_WORKERS", text).pin_workers, true) << text;
  for (const char* text : {"120s", "2m", "2 MIN", "2 minutes"})
    EXPECT_EQ(settings_with("WEFT_BLOCKING_IDLE_TIME", text).blocking_idle_time, 2min) << text;
  EXPECT_EQ(settings_with("WEFT_BLOCKING_THREADS", " 7 ").blocking_threads, 7);
  EXPECT_EQ(settings_with("WEFT_STACK_GUARD", " MProtect ").stack_guard, weft::guard_kind::mprotect);
  for (const char* text : {"USR1", "SIGUSR1", " sigusr1\n", "10"})
    EXPECT_EQ(settings_with("WEFT_DUMP_SIGNAL", text).dump_signal, SIGUSR1) << text;
  EXPECT_EQ(settings_with("WEFT_DUMP_SIGNAL", "SIGRTMIN+2").dump_signal, SIGRTMIN + 2);
  EXPECT_EQ(settings_with("WEFT_DUMP_SIGNAL", "Off").dump_signal, 0);
  for (const char* text : {"1500", "1500ms", "1.5 S", " 1500.0 "})
    EXPECT_EQ(settings_with("WEFT_STALL_MS", text).stall_time, 1500ms) << text;
  for (const char* text : {"0", "off"}) EXPECT_EQ(settings_with("WEFT_STALL_MS", text).stall_time, 0ms) << text;
  for (const char* text : {"off", " OFF", "0", "No"})
    EXPECT_EQ(settings_with("WEFT_IO_URING", text).io_uring, weft::io_uring_use::off) << text;
  EXPECT_NE(settings_with("WEFT_IO_URING", "Auto ").io_uring, weft::io_uring_use::automatic);
  EXPECT_EQ(settings_with("WEFT_TRIM_STACKS", "False").trim_stacks, false);
  EXPECT_EQ(settings_with("WEFT_THREAD_PER_FIBER", " On").thread_per_fiber, true);
  EXPECT_EQ(settings_with("WEFT_MOVABLE_LIBRARIES", " libfoo, program\n").movable_libraries, "libfoo, program");
  EXPECT_EQ(settings_with("WEFT_SEARCH_TIME", "0").search_time, 0ns);
  EXPECT_EQ(settings_with("WEFT_STACK_SIZE", "1G").stack_size, 1 << 30);
}

TEST(settings, take_empty_for_unset) {
  for (const char* text : {"", "  ", "\r\n"}) EXPECT_EQ(settings_with("WEFT_STACK_SIZE", text).stack_size, 512 << 10);
}

TEST(settings, refuse_anything_else_with_the_name_the_value_and_what_is_accepted) {
  const std::vector<std::tuple<const char*, const char*, std::vector<const char*>>> cases{
      {"WEFT_WORKERS", "1 to 1024", {"0", "1025", "-1", "two", "2x", "1.5", "2 3", "0x10", "18446744073709551618"}},
      {"WEFT_STACK_SIZE", "16KiB to 1GiB", {"16383", "1.1G", "64", "k", "64q", "-64k", "inf", "nan", "1e5"}},
      {"WEFT_PIN_WORKERS", "on or off", {"2", "maybe"}},
      {"WEFT_HOOK", "on or off", {"2", "sometimes"}},
      {"WEFT_SEARCH_TIME", "with its unit", {"20", "11s", "-1us", "5 parsecs"}},
      {"WEFT_STACK_GUARD", "auto, madvise or mprotect", {"none", "1"}},
      {"WEFT_WARM_STACKS", "0 to 1000000", {"-1", "1000001", "many"}},
      {"WEFT_BLOCKING_THREADS", "1 to 100000", {"0", "100001"}},
      {"WEFT_DUMP_SIGNAL", "USR1", {"KILL", "9", "SIGSEGV", "URG", "32", "65", "SIG", "USR3", "RTMIN+99", "-1"}},
      {"WEFT_DETECT_DEADLOCK", "on or off", {"2"}},
      {"WEFT_STALL_MS", "1ms to 24h", {"-1", "0.5", "10us", "25h", "soon"}},
      {"WEFT_STACK_REPORT", "on or off", {"report.txt"}},
      {"WEFT_SPARE_WORKERS", "0 to 10000", {"-1", "10001", "some"}},
      {"WEFT_UNHOOKED_LIBRARIES", "libfoo,libbar", {"libfoo=block", "lib", "/usr/lib/", "-lfoo", "libgrpc*"}},
      {"WEFT_MOVABLE_LIBRARIES", "libfoo,program", {"libfoo=move", "lib", "/usr/lib/", "-lfoo", "*"}},
      {"WEFT_THREAD_PER_FIBER", "on or off", {"2", "always"}},
      {"WEFT_IO_URING", "auto, on or off", {"2", "always"}},
      {"WEFT_TRIM_STACKS", "on or off", {"2s"}},
      {"WEFT_TRACE_TURNS", "1 to 10000000", {"0", "10000001"}},
      {"WEFT_BLOCKING_IDLE_TIME", "1ms to 24h", {"0", "10", "25h"}}};
  for (const auto& [name, accepted, values] : cases)
    for (const char* value : values) {
      const variable set(name, value);
      EXPECT_THAT([] { weft::runtime(); },
                  testing::ThrowsMessage<std::invalid_argument>(
                      AllOf(HasSubstr(std::string(name) + "=\"" + value + "\""), HasSubstr(accepted))));
    }
}

TEST(settings, prefer_a_field_to_the_environment_and_check_it_too) {
  const variable bad("WEFT_WORKERS", "nonsense");
  EXPECT_EQ(weft::runtime({.workers = 2}).stats().workers.size(), 2);
  EXPECT_THAT([] { weft::runtime({.workers = 0}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("options::workers (WEFT_WORKERS) is 0")));
  EXPECT_THROW(weft::runtime({.workers = 1, .search_time = -1ns}), std::invalid_argument);
  EXPECT_THROW(weft::go([] {}), std::invalid_argument);
}

/// Calls `visit` on every worker at once.
template <class Visit>
void on_every_worker(weft::runtime& pool, Visit visit) {
  const int workers = static_cast<int>(pool.stats().workers.size());
  std::atomic<int> arrived = 0;
  std::mutex lock;
  fan_out(pool, workers, [&](int) {
    ++arrived;
    spin_until([&] { return arrived == workers; });
    const std::lock_guard guard(lock);
    visit();
  });
}

TEST(setting_workers, is_the_number_of_threads) {
  const variable set("WEFT_WORKERS", "5"), fixed("WEFT_SPARE_WORKERS", "0");
  weft::runtime pool;
  std::set<pid_t> threads;
  on_every_worker(pool, [&] { threads.insert(gettid()); });
  EXPECT_EQ(threads.size(), 5);
}

TEST(setting_workers, follows_the_affinity_mask_by_default) {
  std::jthread([] {
    const weft::detail::cpu_mask one = weft::detail::mask_of(std::array{weft::detail::allowed_cpus().back()});
    ASSERT_EQ(sched_setaffinity(0, sizeof one, one.data()), 0);
    EXPECT_EQ(weft::runtime().settings().workers, 1);
  });
}

TEST(setting_spare_workers, is_zero_for_a_program_that_asks_for_one_worker_and_no_spares) {
  EXPECT_EQ(weft::runtime({.workers = 2}).settings().spare_workers, 256);
  EXPECT_EQ(weft::runtime({.workers = 1}).settings().spare_workers, 0);
  EXPECT_EQ(settings_with("WEFT_WORKERS", "1").spare_workers, 0);
  for (const char* text : {"0", " Off"}) EXPECT_EQ(settings_with("WEFT_SPARE_WORKERS", text).spare_workers, 0) << text;
  const variable one("WEFT_WORKERS", "1");
  EXPECT_EQ(settings_with("WEFT_SPARE_WORKERS", " 3\n").spare_workers, 3);
}

TEST(setting_stack_size, is_what_a_fiber_has_left) {
  const variable set("WEFT_STACK_SIZE", "2M");
  EXPECT_NEAR(weft::runtime().run(this_fiber::stack_left), 2 << 20, 8 << 10);
}

TEST(setting_pin_workers, gives_each_worker_one_cpu_of_the_mask) {
  const std::vector<int> all = weft::detail::allowed_cpus();
  for (const bool pinned : {false, true}) {
    const variable set("WEFT_PIN_WORKERS", pinned ? "on" : "off");
    weft::runtime pool({.workers = all.size(), .spare_workers = 0});
    std::vector<int> masks;
    on_every_worker(pool, [&] { std::ranges::copy(weft::detail::allowed_cpus(), std::back_inserter(masks)); });
    EXPECT_EQ(masks.size(), pinned ? all.size() : all.size() * all.size());
    EXPECT_THAT(all, testing::IsSubsetOf(masks));
  }
}

TEST(setting_search_time, keeps_an_idle_worker_awake_while_another_runs) {
  auto sleeps_beside_a_busy_worker = [](const char* search_time) {
    const variable set("WEFT_SEARCH_TIME", search_time);
    weft::runtime pool({.workers = 2});
    auto sleeps = [&] { return pool.stats().workers[0].sleeps + pool.stats().workers[1].sleeps; };
    return pool.run([&] {
      std::uint64_t before = 0;
      for (int round = 0; round < 20; ++round) {
        std::atomic<bool> ran = false;
        auto stolen = weft::spawn([&] { ran = true; });
        spin_until([&] { return ran && stolen.done(); });
        if (round == 0) before = sleeps();
        std::this_thread::sleep_for(5ms);
      }
      return sleeps() - before;
    });
  };
  EXPECT_GT(sleeps_beside_a_busy_worker("0"), 0);
  EXPECT_EQ(sleeps_beside_a_busy_worker("10s"), 0);
}

TEST(setting_stack_guard, decides_whether_a_guard_is_a_mapping) {
  auto mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  };
  for (const char* kind : {"auto", "mprotect"}) {
    const variable set("WEFT_STACK_GUARD", kind);
    weft::runtime pool({.workers = 1});
    const auto before = mappings();
    std::vector<weft::task<weft::result<void>>> parked(200);
    for (auto& each : parked) each = spawn_parked(pool, [] { return this_fiber::sleep_for(1h); });
    if (pool.settings().stack_guard == weft::guard_kind::mprotect) {
      EXPECT_GE(mappings() - before, 400);
    } else {
      EXPECT_STREQ(kind, "auto");
      EXPECT_USAGE_LT(mappings() - before, 50);
    }
  }
}

TEST(setting_warm_stacks, is_how_many_idle_stacks_a_worker_keeps) {
  for (const std::size_t warm : {0, 40}) {
    const variable set("WEFT_WARM_STACKS", std::to_string(warm).c_str());
    weft::runtime pool({.workers = 1});
    weft::wait_group everyone_waits(100);
    fan_out(pool, 100, [&](int) { everyone_waits.done(), everyone_waits.wait(); });
    for (const weft::deadline guard(60s); pool.stats().stacks > warm;) ASSERT_TRUE(this_fiber::sleep_for(20ms));
    await_full_idle(pool);
    EXPECT_EQ(pool.stats().stacks, warm);
  }
}

}  // namespace
