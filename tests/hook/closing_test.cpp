// A call keeps the file that it began on, whatever becomes of the number.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csetjmp>
#include <csignal>

#include "tests/hook/scripts.hpp"
#include "tests/support/sockets.hpp"

namespace {

enum class caller : std::uint8_t { fiber, own_thread, blocked_worker };

/// Stands for the next client. It has something to read and room to write, so a call that strays ends at once.
struct newcomer {
  explicit newcomer(scene& s) : link(s.unix_pair()) { put(link[1], "secret"); }
  ~newcomer() {
    EXPECT_EQ(unread(link[0]), 6);
    EXPECT_EQ(unread(link[1]), 0);
  }
  void take(int number) const { EXPECT_EQ(dup2(link[0], number), number); }

  const std::array<int, 2> link;
};

struct closing : testing::WithParamInterface<caller>, on_workers<1> {
  /// Returns once `call` waits. Its task gives the outcome, or minus the error.
  weft::task<long> start(const std::function<long()>& call) {
    auto outcome = [call] {
      const long returned = call();
      return returned < 0 ? -errno : returned;
    };
    if (GetParam() != caller::blocked_worker)
      return spawn_parked(*pool, outcome, {.own_thread = GetParam() == caller::own_thread});
    const auto blocked = pool->stats().blocked_calls;
    auto task = pool->spawn([outcome] {
      flockfile(stdin);
      const long returned = outcome();
      funlockfile(stdin);
      return returned;
    });
    spin_until([&] { return pool->stats().blocked_calls > blocked; });
    return task;
  }
};

std::string name_of_caller(const testing::TestParamInfo<caller>& each) {
  constexpr std::array<const char*, 3> names{"fiber", "own_thread", "blocked_worker"};
  return names.at(each.index);
}
INSTANTIATE_TEST_SUITE_P(, closing, testing::Values(caller::fiber, caller::own_thread, caller::blocked_worker),
                         name_of_caller);

struct one_message : mmsghdr {
  one_message(void* bytes, std::size_t size) : mmsghdr{}, piece{bytes, size} {
    msg_hdr.msg_iov = &piece, msg_hdr.msg_iovlen = 1;
  }
  iovec piece;
};

int file_of(std::string_view text) {
  const int fd = memfd_create("text", 0);
  put(fd, text);
  lseek(fd, 0, SEEK_SET);
  return fd;
}

int set_record_lock(int fd, int command, short type = F_WRLCK) {
  struct flock whole{.l_type = type, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  return fcntl(fd, command, &whole);
}

TEST_P(closing, leaves_every_kind_of_read_its_own_bytes) {
  std::array<char, 8> got{};
  one_message message(got.data(), got.size());
  const std::vector<std::function<long(int)>> reads{
      [&](int fd) { return read(fd, got.data(), got.size()); },
      [&](int fd) { return readv(fd, &message.piece, 1); },
      [&](int fd) { return recv(fd, got.data(), 3, MSG_WAITALL); },
      [&](int fd) { return recvfrom(fd, got.data(), got.size(), 0, nullptr, nullptr); },
      [&](int fd) { return recvmsg(fd, &message.msg_hdr, 0); },
      [&](int fd) { return recvmmsg(fd, &message, 1, 0, nullptr) == 1 ? long{message.msg_len} : -1; }};
  for (const auto& each : reads) {
    scene s;
    const auto link = s.unix_pair();
    const newcomer next(s);
    auto reader = start([&] { return each(link[0]); });
    next.take(link[0]);
    put(link[1], "own");
    EXPECT_EQ(reader.get(), 3);
    EXPECT_STREQ(std::exchange(got, {}).data(), "own");
    EXPECT_EQ(read(link[1], s.buffer, 1), 0);
  }
}

TEST_P(closing, leaves_every_kind_of_write_its_own_peer) {
  std::string text = numbered(1 << 20);
  const std::size_t size = text.size();
  one_message message(text.data(), size);
  std::array halves{mmsghdr(message), mmsghdr(message)};
  std::array pieces{iovec{text.data(), size / 2}, iovec{text.data() + size / 2, size / 2}};
  halves[0].msg_hdr.msg_iov = &pieces[0], halves[1].msg_hdr.msg_iov = &pieces[1];
  const std::vector<std::function<long(int)>> writes{
      [&](int fd) { return write(fd, text.data(), size); },
      [&](int fd) { return writev(fd, pieces.data(), 2); },
      [&](int fd) { return send(fd, text.data(), size, 0); },
      [&](int fd) { return sendto(fd, text.data(), size, 0, nullptr, 0); },
      [&](int fd) { return sendmsg(fd, &message.msg_hdr, 0); },
      [&](int fd) { return sendmmsg(fd, halves.data(), 2, 0) * long{halves[1].msg_len}; }};
  for (const auto& each : writes) {
    scene s;
    const auto link = s.unix_pair();
    const newcomer next(s);
    auto writer = start([&] { return each(link[0]); });
    next.take(link[0]);
    ASSERT_TRUE(read_slowly(link[1], size + 1) == text);
    EXPECT_EQ(writer.get(), size);
  }
}

TEST_P(closing, leaves_sendfile_both_its_files) {
  const std::string text = numbered(1 << 20);
  scene s;
  const auto link = s.unix_pair();
  const int source = s.own(file_of(text)), other = s.own(file_of(std::string(text.size(), 'x')));
  const newcomer next(s);
  auto sender = start([&] { return sendfile(link[0], source, nullptr, text.size()); });
  next.take(link[0]), dup2(other, source);
  ASSERT_TRUE(read_slowly(link[1], text.size() + 1) == text);
  EXPECT_EQ(sender.get(), text.size());
  EXPECT_EQ(lseek(other, 0, SEEK_CUR), 0);
}

TEST_P(closing, leaves_accept_connect_and_epoll_wait_their_files) {
  scene s;
  const newcomer next(s);
  const int listener = s.listener(0), number = s.own(dup(listener));
  auto acceptor = start([&] { return accept(number, nullptr, nullptr); });
  next.take(number);
  EXPECT_EQ(scene::connect_to(s.own(socket(AF_INET, SOCK_STREAM, 0)), listener), 0);
  EXPECT_GE(s.own(static_cast<int>(acceptor.get())), 0);

  const int full = s.own(socket(AF_UNIX, SOCK_STREAM, 0)), client = s.own(socket(AF_UNIX, SOCK_STREAM, 0));
  const sockaddr any_name{.sa_family = AF_UNIX, .sa_data = {}};
  ASSERT_TRUE(bind(full, &any_name, sizeof any_name.sa_family) == 0 && listen(full, 0) == 0);
  EXPECT_EQ(scene::connect_to(s.own(socket(AF_UNIX, SOCK_STREAM, 0)), full), 0);
  auto connector = start([&] { return scene::connect_to(client, full); });
  next.take(client);
  s.own(accept(full, nullptr, nullptr));
  EXPECT_EQ(connector.get(), 0);

  const int epoll = s.own(epoll_create1(0));
  const auto pipe = s.pipe();
  epoll_event event{.events = EPOLLIN, .data = {}};
  epoll_ctl(epoll, EPOLL_CTL_ADD, pipe[0], &event);
  auto poller = start([&] { return epoll_wait(epoll, &event, 1, -1); });
  next.take(epoll);
  put(pipe[1], "x");
  EXPECT_EQ(poller.get(), 1);
}

TEST_P(closing, after_a_shutdown_gives_the_reader_its_end_however_the_number_is_released) {
  static int number;
  constexpr auto in_handler = [](int) { close(number); };
  const std::vector<std::function<void()>> releases{[] { close(number); },
                                                    [] { dup3(STDERR_FILENO, number, O_CLOEXEC); },
                                                    [] { close_range(number - 1, number + 1, 0); },
                                                    [] { closefrom(number); },
                                                    [] { fclose(fdopen(number, "r")); },
                                                    [] { fclose(freopen("/dev/null", "r", fdopen(number, "r"))); },
                                                    [&] { signal(SIGUSR1, in_handler), raise(SIGUSR1); }};
  for (const auto& release : releases)
    for (const bool shuts_first : {true, false}) {
      scene s;
      const auto link = s.unix_pair();
      const newcomer next(s);
      number = s.own(dup2(link[0], 500));
      auto reader = start([&, fd = number] { return read(fd, s.buffer, 9); });
      if (shuts_first) shutdown(link[0], SHUT_RDWR);
      release();
      next.take(number);
      shutdown(link[0], SHUT_RDWR);
      EXPECT_EQ(reader.get(), 0);
    }
}

TEST_P(closing, one_of_wefts_own_handles_leaves_a_hooked_call_its_file) {
  scene s;
  connection both;
  const int number = both.near.native_handle();
  fcntl(number, F_SETFL, 0);  // as a library does that wants its calls to block
  auto reader = start([&] { return read(number, s.buffer, 9); });
  both.near.close();
  // A wait on its own thread keeps the number until it has woken.
  spin_until([&] { return sockatmark(number) < 0; });
  EXPECT_TRUE(both.far.write("own"));
  EXPECT_EQ(reader.get(), 3);
}

TEST_P(closing, the_duplicate_too_moves_the_call_again) {
  scene s;
  const auto link = s.unix_pair();
  const newcomer next(s);
  const scoped_limit limit(RLIMIT_NOFILE, 600);
  auto reader = start([&] { return read(link[0], s.buffer, 9); });
  next.take(link[0]);
  EXPECT_EQ(fcntl(512, F_GETFD), FD_CLOEXEC);
  next.take(s.own(512));
  put(link[1], "own");
  EXPECT_EQ(reader.get(), 3);
}

TEST_P(closing, with_no_descriptor_to_spare_fails_the_call) {
  scene s;
  const auto link = s.unix_pair();
  const int number = dup(link[0]);
  auto reader = start([&] { return read(number, s.buffer, 9); });
  {
    const scoped_limit limit(RLIMIT_NOFILE, 3);
    close(number);
  }
  EXPECT_EQ(reader.get(), -EBADF);
}

TEST_P(closing, keeps_the_record_locks_that_were_taken_since) {
  const std::string text = numbered(1 << 20);
  scene s;
  const auto link = s.unix_pair();
  const int source = file_of(text), kept = s.own(dup(source));
  auto sender = start([&] { return sendfile(link[0], source, nullptr, text.size()); });
  close(source);
  EXPECT_EQ(set_record_lock(kept, F_SETLK), 0);
  EXPECT_TRUE(read_slowly(link[1], text.size()) == text);
  EXPECT_EQ(sender.get(), text.size());
  EXPECT_EQ(set_record_lock(kept, F_OFD_SETLK), -1);
}

using closing_on_a_worker = on_workers<1>;

TEST_F(closing_on_a_worker, after_a_shutdown_ends_a_read_and_a_poll_that_have_yet_to_hear_of_it) {
  scene s;
  const auto link = s.unix_pair();
  const int read_number = s.unix_pair()[0], poll_number = s.unix_pair()[0];
  pollfd polled{poll_number, POLLIN, 0};
  auto reader = spawn_parked(*pool, [&] { return read(read_number, s.buffer, 9); });
  auto poller = spawn_parked(*pool, [&] { return poll(&polled, 1, -1); });
  pool->run([&] {
    for (const int number : {read_number, poll_number}) shutdown(number, SHUT_RDWR), dup2(link[0], number);
    close(poll_number);
  });
  EXPECT_EQ(reader.get(), 0);
  EXPECT_EQ(poller.get(), 1);
  EXPECT_EQ(polled.revents, POLLNVAL);
}

TEST_F(closing_on_a_worker, leaves_a_wait_for_a_lock_on_its_own_file) {
  const temporary_folder folder;
  for (const bool is_flock : {true, false}) {
    scene s;
    auto open_it = [&](const char* name) { return s.own(open((folder.path / name).c_str(), O_RDWR | O_CREAT, 0600)); };
    auto lock = [&](int fd, bool waits) {
      return is_flock ? flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB))
                      : set_record_lock(fd, waits ? F_OFD_SETLKW : F_OFD_SETLK);
    };
    const int holder = open_it("lock"), wanted = open_it("lock"), number = s.own(dup(wanted)), other = open_it("other");
    ASSERT_EQ(lock(holder, false), 0);
    pool->run([&] {
      s.when_waiting([&] { dup2(other, number), dup2(other, holder); });
      EXPECT_EQ(lock(number, true), 0);
      s.join();
    });
    EXPECT_EQ(lock(open_it("lock"), false), -1);
    EXPECT_EQ(lock(open_it("other"), false), 0);
  }
}

TEST_F(closing_on_a_worker, leaves_a_plain_thread_the_listener_that_fibers_have_accepted_from) {
  scene s;
  const newcomer next(s);
  const int listener = s.listener(), number = s.own(dup(listener));
  auto connect_one = [&] { EXPECT_EQ(scene::connect_to(s.own(socket(AF_INET, SOCK_STREAM, 0)), listener), 0); };
  connect_one();
  s.own(pool->run([&] { return accept(listener, nullptr, nullptr); }));
  s.when_waiting([&] { next.take(number), connect_one(); });
  const int accepted = accept(number, nullptr, nullptr);
  s.join();
  EXPECT_EQ(close(accepted), 0);
}

TEST_F(closing_on_a_worker, leaves_nothing_open_after_a_thread_has_jumped_or_been_cancelled_out_of_such_an_accept) {
  if (!plain_build) GTEST_SKIP() << "a sanitizer's own wrappers don't clean up when a thread leaves them in these ways";
  static sigjmp_buf out;
  static int listener;
  scene s;
  listener = s.listener();
  EXPECT_EQ(scene::connect_to(s.own(socket(AF_INET, SOCK_STREAM, 0)), listener), 0);
  s.own(pool->run([] { return accept(listener, nullptr, nullptr); }));
  signal(SIGUSR1, [](int) { siglongjmp(out, 1); });
  for (const bool jumps : {true, false}) {
    const std::size_t before = open_descriptors();
    std::thread acceptor([&] {
      scene inner;
      inner.when_waiting([&, self = pthread_self()] { jumps ? pthread_kill(self, SIGUSR1) : pthread_cancel(self); });
      if (sigsetjmp(out, 1) == 0) {
        const int accepted = accept(listener, nullptr, nullptr);
        ADD_FAILURE() << "accept returned " << accepted;
      }
    });
    acceptor.join();
    EXPECT_EQ(open_descriptors(), before);
  }
}

TEST_F(closing_on_a_worker, in_a_child_moves_no_call_and_a_child_inherits_no_duplicate) {
  if (!plain_build) GTEST_SKIP() << "TSan turns vfork into fork, and ASan doesn't know of the stack that they share";
  scene s;
  const auto link = s.unix_pair();
  const newcomer next(s);
  const scoped_limit limit(RLIMIT_NOFILE, 600);
  auto reader = spawn_parked(*pool, [&] { return read(link[0], s.buffer, 9); });
  auto status_of = [](pid_t child) {
    int status = -1;
    return waitpid(child, &status, 0), status;
  };
  auto close_in_vfork = [](int fd) __attribute__((noinline)) {
    const pid_t child = vfork();       // NOLINT(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
    if (child == 0) _exit(close(fd));  // NOLINT(clang-analyzer-unix.Vfork)
    return child;
  };
  EXPECT_EQ(status_of(close_in_vfork(link[0])), 0);
  next.take(link[0]);
  EXPECT_GE(fcntl(512, F_GETFD), 0);
  const pid_t child = fork();
  if (child == 0) _exit(fcntl(512, F_GETFD) >= 0);
  EXPECT_EQ(status_of(child), 0);
  put(link[1], "own");
  EXPECT_EQ(reader.get(), 3);
}

AT_EACH_WORKER_COUNT(closing_at_random);

TEST_P(closing_at_random, never_sends_a_byte_astray) {
  dice random;
  const int seed = random.below(1'000'000);
  const std::string text = numbered(200'000);
  fan_out(*pool, 4, [&](int id) {
    dice luck(seed + id);
    for (int round = 0; round < scaled(50); ++round) {
      scene s;
      const auto link = s.unix_pair();
      const newcomer next(s);
      const int little = 4096;
      setsockopt(link[0], SOL_SOCKET, SO_SNDBUF, &little, sizeof little);
      auto writer = weft::spawn({.own_thread = id == 0}, [&] { return write(link[0], text.data(), text.size()); });
      std::string got = read_slowly(link[1], 1 + luck.below(150'000));
      next.take(link[0]);
      got += read_slowly(link[1], text.size());
      EXPECT_TRUE(got == text);
      EXPECT_EQ(writer.get(), text.size());
    }
  });
}

}  // namespace
