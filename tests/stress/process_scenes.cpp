// What reaches beyond the runtime: signals, files, look-ups, datagrams and forks. And generators, whose stacks a fork
// shares.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "runtime/src/base/sanitizers.hpp"
#include "tests/stress/mischief.hpp"
#include "tests/stress/scene.hpp"

namespace {

/// For a call on a pool, which may find no thread.
auto despite_full_pool(stage& own, auto attempt) {
  for (;;)
    if (auto outcome = own.despite_timeouts(attempt); outcome.error() != std::errc::resource_unavailable_try_again)
      return outcome;
}

// One that comes after the last set has closed is ignored, as SIGWINCH is by default.
void signals(stage& here) {
  here.play(3, [](stage& own, int) {
    weft::signal_set set = insist([] { return weft::signal_set({SIGWINCH}); });
    for (int count = 0; count < 4; ++count, own.loiter()) {
      kill(getpid(), SIGWINCH);
      require(own.despite_timeouts([&] { return set.wait(); }).value() == SIGWINCH, "another signal came");
    }
  });
}

void files(stage& here) {
  const int fd = memfd_create("stress", MFD_CLOEXEC);
  const std::string path = insist([=] { return "/proc/self/fd/" + std::to_string(fd); });
  weft::file shared = despite_full_pool(here, [&] { return weft::file::open(path, O_RDWR); }).value();
  close(fd);
  here.play(4, [&](stage& own, int index) {
    for (char round = 0; round < 8; ++round, own.loiter()) {
      const std::array<char, 2> written{static_cast<char>(index), round};
      std::array<char, 2> found{};
      despite_full_pool(own, [&] { return shared.write_at(written, 2UL * index); }).value();
      despite_full_pool(own, [&] { return shared.read_at(found, 2UL * index); }).value();
      require(found == written, "a file lost a write");
    }
  });
}

// /etc/hosts has the name, so no name server is asked.
void look_ups(stage& here) {
  here.play(6, [](stage& own, int index) {
    for (int count = 0; count < 3; ++count, own.loiter()) {
      const auto found = despite_full_pool(own, [&] { return weft::resolve("localhost", 1000 + index); });
      require(found.value().front().port() == 1000 + index, "a look-up gave another's answer");
    }
  });
}

// Each client has one datagram under way, so none is dropped.
void datagrams(stage& here) {
  constexpr int each = 10;
  auto server = insist([] { return weft::udp_socket::bind("127.0.0.1:0").value(); });
  here.play(6, [&](stage& own, int index) {
    std::array<char, 2> got{};
    for (int count = 0; index < 3 && count < each; ++count, own.loiter()) {
      const weft::datagram asked = own.despite_timeouts([&] { return server.recv_from(got); }).value();
      own.despite_timeouts([&] { return server.send_to(got, asked.from); }).value();
    }
    if (index < 3) return;
    auto client = insist([&] { return weft::udp_socket::connect(server.local_address()).value(); });
    for (char count = 0; count < each; ++count, own.loiter()) {
      const std::array<char, 2> sent{static_cast<char>(index), count};
      own.despite_timeouts([&] { return client.send(sent); }).value();
      own.despite_timeouts([&] { return client.recv_from(got); }).value();
      require(got == sent, "a datagram went astray");
    }
  });
}

int sum_of_generator(auto between) {
  auto numbers = insist([&] {
    weft::generator<int> made([&](auto& yield) {
      for (int number = 0; number <= 10; ++number, between()) yield(number);
    });
    made.resume();
    return made;
  });
  int sum = 0;
  while (const auto next = numbers.resume()) sum += *next;
  return sum;
}

void generators(stage& here) {
  here.play(
      4, [](stage& own, int) { require(sum_of_generator([&] { own.loiter(); }) == 55, "a generator lost a value"); });
}

void forks(stage& here) {
  here.play(1, [](stage&, int) {
    const pid_t child = fork();
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN)  // whose locks don't survive a fork
    if (child == 0) {
      set_mischief({});
      const weft::fiber_local<int> key;
      if (sum_of_generator([] {}) != 55) _exit(1);
    }
#endif
    if (child == 0) _exit(7);
    int status = 0;
    require(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7,
            "a forked child failed");
  });
}

}  // namespace

std::span<const scene> process_scenes() {
  static constexpr scene all[] = {{"signals", signals},     {"files", files},           {"look-ups", look_ups},
                                  {"datagrams", datagrams}, {"generators", generators}, {"forks", forks}};
  return all;
}
