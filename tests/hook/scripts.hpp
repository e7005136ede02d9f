// Runs one script on a plain thread, where the kernel decides what each call gives, on a fiber, and on a fiber whose
// calls are moved at random. All must agree.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>

#include "runtime/src/base/system_call.hpp"
#include "tests/hook/stuck_neighbour.hpp"
#include "tests/support/harness.hpp"

class scene {
 public:
  ~scene() {
    join();
    for (const int fd : descriptors_) close(fd);
  }

  /// Writes down what a call returned, or its error. One that succeeds must leave `errno` alone.
  void note(long returned) {
    const int error = std::exchange(errno, untouched);
    if (returned < 0) return say(strerrorname_np(error));
    say(std::to_string(returned) + (error == untouched ? "" : "!"));
  }
  /// The same for a call that returns its error, as pthread's do.
  void note_status(int error) { say(error != 0 ? strerrorname_np(error) : errno == untouched ? "0" : "0!"); }
  void say(const std::string& word) { transcript += (transcript.empty() ? "" : " ") + word, errno = untouched; }

  /// Calls `act` once the script waits. Beside a fiber it runs on the only worker, so a call that blocks that hangs.
  void when_waiting(std::function<void()> act) {
    join();
    if (this_fiber::id() != 0 && moves && moves->one_in(2)) {
      caller_.watch_me();
      fiber_ = start_on_this_thread([this, act = std::move(act)] { await_caller(), act(), give_time_for_a_move(); });
    } else if (this_fiber::id() != 0) {
      caller_.watch_me();
      fiber_ = weft::spawn([this, act = std::move(act)] { await_caller(), act(); });
    } else {
      thread_ = std::jthread([this, act = std::move(act)] { await_caller(), act(); });
    }
    errno = untouched;
  }
  /// Calls `act` on another thread, or on another fiber of the same one, and waits for it.
  void beside(const std::function<void()>& act) {
    auto afresh = [&] { errno = untouched, act(); };
    this_fiber::id() != 0 ? weft::spawn(afresh).get() : std::thread(afresh).join();
    errno = untouched;
  }
  void await_caller() const {
    if (this_fiber::id() != 0) return caller_.await();
    spin_until([&] {
      std::string stat;
      std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_id_) + "/stat"), stat);
      return stat.find(") S ") != std::string::npos;
    });
  }
  void join() {
    if (fiber_.valid()) std::exchange(fiber_, {}).get();
    thread_ = {};
    errno = untouched;
  }

  // What these make is blocking, and is closed at the end.
  int own(int fd) { return descriptors_.emplace_back(fd); }
  std::array<int, 2> own(std::array<int, 2> ends) { return {own(ends[0]), own(ends[1])}; }
  std::array<int, 2> pipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe(ends.data()), 0);
    return own(ends);
  }
  std::array<int, 2> unix_pair(int type = SOCK_STREAM) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, type, 0, ends.data()), 0);
    return own(ends);
  }
  int bound(int type = SOCK_STREAM) {
    const sockaddr_in loopback{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    const int fd = own(socket(AF_INET, type, 0));
    EXPECT_EQ(bind(fd, reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback), 0);
    return fd;
  }
  int listener(int backlog = 128) {
    const int fd = bound();
    EXPECT_EQ(listen(fd, backlog), 0);
    return fd;
  }
  std::array<int, 2> tcp_pair() {
    const int listening = listener(), near = own(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(connect_to(near, listening), 0);
    return {near, own(accept(listening, nullptr, nullptr))};
  }

  static int connect_to(int fd, int listening) {
    sockaddr_storage where{};
    socklen_t size = sizeof where;
    getsockname(listening, reinterpret_cast<sockaddr*>(&where), &size);
    return connect(fd, reinterpret_cast<sockaddr*>(&where), size);
  }

  std::string transcript;
  char buffer[64] = {};
  dice* moves = nullptr;  // decides which waits end behind a stuck fiber

 private:
  static constexpr int untouched = EDOM;

  // Some calls may not move, so it gives up.
  static void give_time_for_a_move() {
    const auto moved = [] { return weft::current_runtime().stats().moved_calls; };
    const auto before = moved();
    const auto limit = weft::clock::now() + 20ms;
    keep_thread_until([&] { return moved() != before || weft::clock::now() > limit; });
  }

  pid_t thread_id_ = gettid();
  parking_watch caller_;
  weft::task<> fiber_;
  std::jthread thread_;
  std::vector<int> descriptors_;
};

struct scripted : on_workers<1> {
  void expect_both(const std::string& expected, const std::function<void(scene&)>& script) {
    auto transcript = [&](dice* moves) {
      scene now;
      now.moves = moves;
      now.join();
      script(now);
      return now.transcript;
    };
    EXPECT_EQ(transcript(nullptr), expected) << "on a thread";
    EXPECT_EQ(pool->run([&] { return transcript(nullptr); }), expected) << "on a fiber";
    EXPECT_EQ(pool->stats().blocked_calls, 0);
    EXPECT_EQ(weft::runtime(with_moves()).run([&] { return transcript(&moves_); }), expected) << "with moves";
  }

 private:
  dice moves_{0};
};

/// Whether another fiber of the only worker gets a turn during `call`.
bool switches_in(const auto& call) {
  std::atomic<bool> has_begun = false, ran = false;
  const auto other = weft::spawn([&] {
    while (!has_begun) this_fiber::yield();
    ran = true;
  });
  this_fiber::yield();  // A job might stay behind a caller whose timer is due at once. A started fiber doesn't.
  has_begun = true;
  call();
  return ran;
}

inline timespec from_now(std::chrono::nanoseconds span, clockid_t source = CLOCK_REALTIME) {
  timespec now{};
  clock_gettime(source, &now);
  return weft::detail::to_timespec(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec) + span);
}

inline void put(int fd, std::string_view text) { EXPECT_EQ(write(fd, text.data(), text.size()), text.size()); }

inline void set_time_limit(int fd, int option, std::chrono::microseconds limit) {
  const timeval value{limit.count() / 1'000'000, limit.count() % 1'000'000};
  EXPECT_EQ(setsockopt(fd, SOL_SOCKET, option, &value, sizeof value), 0);
}

inline int unread(int fd) {
  int count = 0;
  return ioctl(fd, FIONREAD, &count), count;
}

/// Ends a TCP connection with a reset, and leaves the descriptor open.
inline void reset(int fd) {
  const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
  EXPECT_EQ(connect(fd, &nowhere, sizeof nowhere), 0);
}

/// Text in which no piece is like another.
inline std::string numbered(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size());
  return text.substr(0, size);
}

/// Takes `size` bytes in small bites.
inline std::string read_slowly(int fd, std::size_t size) {
  std::string text(size, ' ');
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = read(fd, text.data() + done, std::min<std::size_t>(size - done, 10'000));
    if (count <= 0) return text.substr(0, done);
    done += count;
  }
  return text;
}
