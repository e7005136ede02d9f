// Ends, or forks, in the way that its argument names. Status 7 means that all went well.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;

constexpr int success = 7;

void check(bool ok, const char* what) {
  if (ok) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::_Exit(1);
}

/// Leaves fibers parked in every way, and others running.
void leave_fibers_behind() {
  weft::wait_group started;
  auto start = [&](auto body) {
    started.add();
    weft::go([&started, body] { started.done(), body(); });
  };
  start([] { weft::this_fiber::sleep_for(1h); });
  start([] { check(!weft::channel<int>().recv(), "nobody sends"); });
  start([] { check(!weft::tcp_listener::bind("127.0.0.1:0").value().accept(), "nobody connects"); });
  for (int i = 0; i < 3; ++i)
    start([] {
      for (;;) weft::run(weft::this_fiber::yield);
    });
  started.wait();
}

int return_from_main() {
  leave_fibers_behind();
  static const weft::task<> never_ends = weft::spawn([] { weft::wait_group(1).wait(); });
  return success;
}

// It is made after the runtime has started, so a handler given to atexit would come too late for it.
template <bool OwnThread>
int stop_fibers_before_statics_go() {
  leave_fibers_behind();
  static std::atomic<long> turns = 0;
  static const struct witness {
    ~witness() {
      const long before = turns;
      std::this_thread::sleep_for(20ms);
      // A worker that was preempted may still finish the turn that it was in.
      check(turns - before <= 1, "fibers are frozen");
      check(weft::run([] { return 1; }) == 1, "a destructor can still use weft");
    }
  } last;
  weft::go({.own_thread = OwnThread}, [] {
    for (;; weft::this_fiber::yield()) ++turns;
  });
  while (turns == 0) std::this_thread::yield();
  return success;
}

struct owned_coroutine {
  struct promise_type {
    owned_coroutine get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  ~owned_coroutine() { own.destroy(); }

  std::coroutine_handle<> own;
};

owned_coroutine await_for_ever() {
  co_await weft::spawn([] { weft::wait_group(1).wait(); });
}

int destroy_a_suspended_coroutine() {
  static const owned_coroutine suspended = await_for_ever();
  return success;
}

int exit_on_a_fiber() {
  leave_fibers_behind();
  weft::run([] { std::exit(success); });
  return 1;
}

int exit_on_an_own_thread() {
  leave_fibers_behind();
  weft::spawn({.own_thread = true}, std::exit, success).get();
  return 1;
}

int exit_on_a_thread() {
  leave_fibers_behind();
  std::thread([] { std::exit(success); }).join();
  return 1;
}

int return_during_blocking_calls() {
  leave_fibers_behind();
  static weft::wait_group inside(1);
  weft::go([] { weft::blocking([] { inside.done(), std::this_thread::sleep_for(1h); }); });
  weft::go([] {
    for (;;) weft::blocking([] {});
  });
  inside.wait();
  return success;
}

int exit_in_a_blocking_call() {
  leave_fibers_behind();
  weft::run([] { weft::blocking([] { std::exit(success); }); });
  return 1;
}

int return_past_a_spinning_fiber() {
  static std::atomic<bool> spinning = false;
  weft::go([] {
    for (;;) spinning = true;
  });
  while (!spinning) std::this_thread::yield();
  return success;
}

int start_no_thread() {
  auto threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  check(threads() == 1, "linking starts no thread");
  auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
  const weft::deadline limit(1ms);
  check(!listener.accept() && !weft::channel<int>().recv(), "the waits time out");
  check(threads() == 1, "nor does waiting on a plain thread");
  return success;
}

/// Forks from a fiber while others wait on a socket and a timer, and checks that they are none the worse for it.
template <class Child>
int fork_beside_waiters(Child child) {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0").value();
  auto near = weft::tcp_stream::connect(listener.local_address()).value();
  auto far = listener.accept().value();
  auto reader = weft::spawn([&] {
    std::array<char, 2> buffer;
    return near.read_exact(buffer);
  });
  auto sleeper = weft::spawn([] { return weft::this_fiber::sleep_for(20ms); });
  check(far.write_all("1").has_value(), "the first write");
  weft::this_fiber::sleep_for(2ms);

  const pid_t pid = weft::run([&] {
    const pid_t forked = fork();
    if (forked == 0) child(near);
    return forked;
  });
  int status = 0;
  check(waitpid(pid, &status, 0) == pid && WIFEXITED(status) && WEXITSTATUS(status) == 0, "the child succeeds");
  check(far.write_all("2") && reader.get() && sleeper.get(), "the parent's waiters wake");
  return success;
}

int fork_and_exec() {
  return fork_beside_waiters([](weft::tcp_stream& inherited) {
    // Not on the heap: g++ 12's ASan doesn't release its allocator's locks in a forked child.
    std::array<char, 64> script;
    std::snprintf(script.data(), script.size(), "test ! -e /proc/$$/fd/%d", inherited.native_handle());
    execl("/bin/sh", "sh", "-c", script.data(), nullptr);
    std::_Exit(1);
  });
}

int fork_with_a_signal_set() {
  weft::signal_set signals({SIGUSR1, SIGUSR2});
  return fork_beside_waiters([&](weft::tcp_stream& /*inherited*/) {
           check(raise(SIGUSR1) == 0 && signals.wait().value() == SIGUSR1 && raise(SIGUSR1) == 0,
                 "the child gets its own");
           std::_Exit(0);
         }) == success &&
                 raise(SIGUSR2) == 0 && signals.wait().value() == SIGUSR2
             ? success
             : 1;
}

int fork_and_go_on() {
  weft::runtime& parents = weft::current_runtime();
  return fork_beside_waiters([&](weft::tcp_stream& inherited) {
    inherited.close();
    check(weft::run([] { return weft::this_fiber::sleep_for(1ms); }).has_value(), "the child has a runtime of its own");
    check(weft::run([] { return weft::blocking(getpid); }) == getpid(), "and a blocking pool");
    try {
      parents.go([] {});
    } catch (const std::logic_error& error) {
      std::_Exit(std::string(error.what()).find("before a fork") == std::string::npos ? 1 : 0);
    }
    std::_Exit(1);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, int (*)()> ways{{"return", return_from_main},
                                              {"statics", stop_fibers_before_statics_go<false>},
                                              {"statics-own-thread", stop_fibers_before_statics_go<true>},
                                              {"exit-own-thread", exit_on_an_own_thread},
                                              {"coroutine", destroy_a_suspended_coroutine},
                                              {"exit-fiber", exit_on_a_fiber},
                                              {"exit-thread", exit_on_a_thread},
                                              {"blocking", return_during_blocking_calls},
                                              {"exit-blocking", exit_in_a_blocking_call},
                                              {"fork-signals", fork_with_a_signal_set},
                                              {"spinning", return_past_a_spinning_fiber},
                                              {"no-thread", start_no_thread},
                                              {"fork-exec", fork_and_exec},
                                              {"fork", fork_and_go_on}};
  return argc == 2 ? ways.at(argv[1])() : 2;
}
