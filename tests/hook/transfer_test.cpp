#include <pty.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include <csignal>

#include "tests/hook/scripts.hpp"

namespace {

using hooked_transfer = scripted;
using ends = std::array<int, 2>;
constexpr std::size_t eight_mb = 8 << 20;

ends named_pipe(scene& s) {
  const temporary_folder folder;
  const std::string path = folder.path / "fifo";
  EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
  return {s.own(open(path.c_str(), O_RDWR)), s.own(open(path.c_str(), O_WRONLY))};
}

// Each gives the end to read, and the end to write.
const std::array<ends (*)(scene&), 4> streams{[](scene& s) { return s.tcp_pair(); },
                                              [](scene& s) { return s.unix_pair(); }, [](scene& s) { return s.pipe(); },
                                              named_pipe};

int file_with(scene& s, std::string_view text) {
  const int fd = s.own(memfd_create("text", 0));
  put(fd, text);
  lseek(fd, 0, SEEK_SET);
  return fd;
}

TEST_F(hooked_transfer, every_way_to_read_waits_for_data) {
  expect_both("2 2 2 2 2 2 1", [](scene& s) {
    const ends link = s.tcp_pair();
    iovec pieces[] = {{s.buffer, 1}, {s.buffer + 1, 9}};
    mmsghdr message{};
    message.msg_hdr.msg_iov = pieces, message.msg_hdr.msg_iovlen = 2;
    auto soon = [&] { return s.when_waiting([&] { put(link[1], "ab"); }), link[0]; };
    s.note(read(soon(), s.buffer, 10));
    s.note(readv(soon(), pieces, 2));
    s.note(preadv2(soon(), pieces, 2, -1, 0));
    s.note(recv(soon(), s.buffer, 10, 0));
    s.note(recvfrom(soon(), s.buffer, 10, 0, nullptr, nullptr));
    s.note(recvmsg(soon(), &message.msg_hdr, 0));
    s.note(recvmmsg(soon(), &message, 1, 0, nullptr));
    s.join();
  });
}

TEST_F(hooked_transfer, a_write_of_8_mb_to_a_slow_reader_is_whole) {
  const std::string text = numbered(eight_mb);
  for (const auto make : streams)
    expect_both("8388608 8388608", [&](scene& s) {
      const ends link = make(s);
      s.when_waiting([&] { EXPECT_TRUE(read_slowly(link[0], 2 * eight_mb) == text + text); });
      s.note(write(link[1], text.data(), text.size()));
      char* start = const_cast<char*>(text.data());
      const iovec pieces[] = {{start, 3}, {nullptr, 0}, {start + 3, 5'000'000}, {start + 5'000'003, 3'388'605}};
      s.note(writev(link[1], pieces, 4));
      s.join();
    });
}

TEST_F(hooked_transfer, both_ends_of_a_pipe_wait_on_one_worker) {
  scene s;
  const ends link = s.pipe();
  const std::string text = numbered(300'000);
  auto reader = spawn_parked(*pool, [&] { return read_slowly(link[0], text.size()); });
  pool->run([&] {
    for (std::size_t at = 0; at < text.size(); at += 3000) put(link[1], text.substr(at, 3000));
  });
  EXPECT_TRUE(reader.get() == text);
}

TEST_F(hooked_transfer, every_way_to_send_sends_all) {
  std::string text = numbered(1 << 20);
  expect_both("1048576 1048576 1048576 1048576 2 1048576", [&](scene& s) {
    const ends link = s.unix_pair();
    s.when_waiting([&] {
      for (int i = 0; i < 6; ++i) EXPECT_TRUE(read_slowly(link[0], text.size()) == text);
    });
    iovec whole{text.data(), text.size()};
    mmsghdr messages[2] = {};
    for (mmsghdr& each : messages) each.msg_hdr.msg_iov = &whole, each.msg_hdr.msg_iovlen = 1;
    s.note(send(link[1], text.data(), text.size(), 0));
    s.note(sendto(link[1], text.data(), text.size(), 0, nullptr, 0));
    s.note(pwritev2(link[1], &whole, 1, -1, 0));
    s.note(sendmsg(link[1], &messages[0].msg_hdr, 0));
    s.note(sendmmsg(link[1], messages, 2, 0));
    s.note(messages[1].msg_len);
    s.join();
  });
}

TEST_F(hooked_transfer, invents_no_timeout) {
  expect_both("1", [](scene& s) {
    const ends link = s.tcp_pair();
    s.when_waiting([&] { this_fiber::sleep_for(1200ms), put(link[1], "x"); });
    s.note(read(link[0], s.buffer, 1));
    s.join();
  });
}

TEST_F(hooked_transfer, keeps_to_the_sockets_time_limits_and_never_gives_up_early) {
  const std::string text = numbered(eight_mb);
  expect_both("EAGAIN in-time 2 part EAGAIN", [&](scene& s) {
    const ends link = s.unix_pair();
    set_time_limit(link[0], SO_RCVTIMEO, 20ms);
    set_time_limit(link[0], SO_SNDTIMEO, 20ms);
    const auto start = weft::clock::now();
    s.note(read(link[0], s.buffer, 1));
    s.say(weft::clock::now() - start >= 10ms ? "in-time" : "early");  // the kernel's own may be a tick short
    put(link[1], "ab");
    s.note(recv(link[0], s.buffer, 5, MSG_WAITALL));
    const ssize_t sent = write(link[0], text.data(), text.size());
    s.say(sent > 0 && sent == unread(link[1]) ? "part" : std::to_string(sent));
    s.note(write(link[0], text.data(), text.size()));
  });
}

TEST_F(hooked_transfer, does_not_wait_when_told_not_to) {
  const std::string text = numbered(eight_mb);
  expect_both("EAGAIN EAGAIN EINVAL", [](scene& s) {
    const ends link = s.tcp_pair();
    for (const int flag : {MSG_DONTWAIT, MSG_ERRQUEUE, MSG_OOB}) s.note(recv(link[0], s.buffer, 1, flag));
  });
  for (const auto make : streams)
    expect_both("EAGAIN part", [&](scene& s) {
      const ends link = make(s);
      for (const int fd : link) fcntl(fd, F_SETFL, O_NONBLOCK);
      s.note(read(link[0], s.buffer, 1));
      const auto sent = static_cast<std::size_t>(write(link[1], text.data(), text.size()));
      s.say(sent > 4096 && sent < text.size() ? "part" : std::to_string(sent));
    });
}

TEST_F(hooked_transfer, waitall_fills_the_buffer_unless_the_stream_ends_or_is_of_datagrams) {
  expect_both("6 abcdef 2 2", [](scene& s) {
    const ends link = s.tcp_pair(), datagrams = s.unix_pair(SOCK_DGRAM);
    put(link[1], "ab");
    s.when_waiting([&] {
      put(link[1], "cd");
      while (unread(link[0]) > 0) this_fiber::yield();
      put(link[1], "efgh");
      shutdown(link[1], SHUT_WR);
    });
    s.note(recv(link[0], s.buffer, 6, MSG_WAITALL));
    s.say(s.buffer);
    s.note(recv(link[0], s.buffer, 6, MSG_WAITALL));
    s.join();
    put(datagrams[1], "ab");
    s.note(recv(datagrams[0], s.buffer, 6, MSG_WAITALL));
  });
}

TEST_F(hooked_transfer, a_peek_takes_nothing_and_with_waitall_waits_only_on_tcp) {
  expect_both("2 4 4 abcd 2", [](scene& s) {
    const ends link = s.tcp_pair(), local = s.unix_pair();
    s.when_waiting([&] { put(link[1], "ab"); });
    s.note(recv(link[0], s.buffer, 4, MSG_PEEK));
    s.when_waiting([&] { this_fiber::sleep_for(10ms), put(link[1], "cd"); });
    s.note(recv(link[0], s.buffer, 4, MSG_PEEK | MSG_WAITALL));
    s.when_waiting([&] { shutdown(link[1], SHUT_WR); });
    s.note(recv(link[0], s.buffer, 9, MSG_PEEK | MSG_WAITALL));
    s.join();
    s.say(read_slowly(link[0], 9));
    put(local[1], "ab");
    s.note(recv(local[0], s.buffer, 4, MSG_PEEK | MSG_WAITALL));
  });
}

TEST_F(hooked_transfer, a_read_of_nothing_returns_at_once_and_an_empty_datagram_counts) {
  for (const auto make : streams)
    expect_both("0 0 0", [&](scene& s) {
      const ends link = make(s);
      const iovec nothing[] = {{s.buffer, 0}, {s.buffer, 0}};
      s.join();
      s.note(read(link[0], s.buffer, 0));
      s.note(readv(link[0], nothing, 2));
      s.note(write(link[1], s.buffer, 0));
    });
  expect_both("0 EAGAIN", [](scene& s) {
    const ends link = s.unix_pair(SOCK_DGRAM);
    s.when_waiting([&] { put(link[1], ""); });
    s.note(read(link[0], s.buffer, 9));
    s.join();
    s.note(recv(link[0], s.buffer, 9, MSG_DONTWAIT));
  });
}

TEST_F(hooked_transfer, reports_bad_arguments_as_libc_does) {
  expect_both("EBADF EBADF EBADF ENOTSOCK ENOTCONN EINVAL EISDIR", [](scene& s) {
    const ends link = s.pipe();
    const std::vector<iovec> too_many(2000, {s.buffer, 1});
    s.note(read(-1, s.buffer, 1));
    s.note(read(link[1], s.buffer, 1));
    s.note(read(named_pipe(s)[1], s.buffer, 1));
    s.note(recv(link[0], s.buffer, 1, 0));
    s.note(read(s.bound(), s.buffer, 1));
    s.note(readv(s.tcp_pair()[0], too_many.data(), too_many.size()));
    s.note(read(s.own(open("/", O_RDONLY)), s.buffer, 1));
  });
}

TEST_F(hooked_transfer, a_reset_part_way_gives_the_count_and_leaves_the_error_for_the_next_call) {
  const std::string text = numbered(4 * eight_mb);
  expect_both("part ECONNRESET EPIPE 2 ECONNRESET 0", [&](scene& s) {
    const ends out = s.tcp_pair(), in = s.tcp_pair();
    s.when_waiting([&] { reset(out[1]); });
    s.say(write(out[0], text.data(), text.size()) > 0 ? "part" : "none");
    s.join();
    for (int i = 0; i < 2; ++i) s.note(send(out[0], "x", 1, MSG_NOSIGNAL));

    put(in[1], "ab");
    s.when_waiting([&] { reset(in[1]); });
    for (int i = 0; i < 3; ++i) s.note(recv(in[0], s.buffer, 9, MSG_WAITALL));
    s.join();
  });
}

TEST_F(hooked_transfer, raises_sigpipe_where_libc_does) {
  static std::atomic<int> raised;
  signal(SIGPIPE, [](int) { ++raised; });
  expect_both("EPIPE 1", [](scene& s) {
    const ends link = s.unix_pair();
    shutdown(link[1], SHUT_RD);
    s.note(write(link[0], "x", 1));
    s.note(raised.exchange(0));
  });
}

TEST_F(hooked_transfer, passes_a_descriptor_once_and_waitall_stops_at_it) {
  std::string text = numbered(1 << 20);
  expect_both("1048576 1", [&](scene& s) {
    const ends link = s.unix_pair();
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    iovec whole{text.data(), text.size()};
    msghdr sent{nullptr, 0, &whole, 1, control, sizeof control, 0};
    *CMSG_FIRSTHDR(&sent) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    int passed = 0;
    s.when_waiting([&] {
      alignas(cmsghdr) char received[sizeof control];
      std::string into = text;
      for (iovec rest{into.data(), into.size()}; rest.iov_len > 0;) {
        msghdr message{nullptr, 0, &rest, 1, received, sizeof received, 0};
        rest.iov_len -= recvmsg(link[0], &message, MSG_WAITALL);
        if (cmsghdr* part = CMSG_FIRSTHDR(&message)) passed += close(*reinterpret_cast<int*>(CMSG_DATA(part))) == 0;
      }
    });
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&sent)), link.data(), sizeof(int));
    s.note(sendmsg(link[1], &sent, 0));
    s.join();
    s.note(passed);
  });
}

TEST_F(hooked_transfer, recvmmsg_waits_for_all_or_for_one) {
  expect_both("2 3 1", [](scene& s) {
    const ends link = s.unix_pair(SOCK_DGRAM);
    iovec room{s.buffer, 9};
    mmsghdr messages[2] = {};
    for (mmsghdr& each : messages) each.msg_hdr.msg_iov = &room, each.msg_hdr.msg_iovlen = 1;
    put(link[1], "a");
    s.when_waiting([&] { put(link[1], "bcd"); });
    s.note(recvmmsg(link[0], messages, 2, 0, nullptr));
    s.note(messages[1].msg_len);
    s.when_waiting([&] { put(link[1], "e"); });
    s.note(recvmmsg(link[0], messages, 2, MSG_WAITFORONE, nullptr));
    s.join();
  });
}

TEST_F(hooked_transfer, sendto_waits_for_a_full_unix_receiver_although_it_polls_as_writable) {
  expect_both("1", [](scene& s) {
    const int receiver = s.own(socket(AF_UNIX, SOCK_DGRAM, 0)), sender = s.own(socket(AF_UNIX, SOCK_DGRAM, 0));
    sockaddr name{.sa_family = AF_UNIX, .sa_data = {}};
    socklen_t size = sizeof name;
    ASSERT_EQ(bind(receiver, &name, sizeof name.sa_family), 0);
    getsockname(receiver, &name, &size);
    for (bool has_room = true; has_room;) {
      const int filler = s.own(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
      for (has_room = false; sendto(filler, "x", 1, 0, &name, size) == 1;) has_room = true;
    }
    s.when_waiting([&] { this_fiber::sleep_for(10ms), read_slowly(receiver, 1); });
    s.note(sendto(sender, "x", 1, 0, &name, size));
    s.join();
  });
}

TEST_F(hooked_transfer, sendfile_sends_all_and_moves_the_right_offset) {
  const std::string text = numbered(eight_mb);
  expect_both("8388600 8388608 0 100 100 EBADF", [&](scene& s) {
    const ends link = s.tcp_pair();
    const int file = file_with(s, text);
    s.when_waiting([&] { EXPECT_TRUE(read_slowly(link[0], eight_mb + 92) == text.substr(8) + text.substr(0, 100)); });
    off_t offset = 8;
    s.note(sendfile(link[1], file, &offset, 2 * eight_mb));
    s.note(offset);
    s.note(lseek(file, 0, SEEK_CUR));
    s.note(sendfile64(link[1], file, nullptr, 100));
    s.note(lseek(file, 0, SEEK_CUR));
    s.note(sendfile(link[1], -1, nullptr, 1));
    s.join();
  });
}

TEST_F(hooked_transfer, waits_on_eventfds_timers_terminals_and_inotify) {
  expect_both("8 0 8 2 0 16", [](scene& s) {
    const int counter = s.own(eventfd(0, 0)), timer = s.own(timerfd_create(CLOCK_MONOTONIC, 0));
    s.when_waiting([&] { eventfd_write(counter, 1); });
    s.note(read(counter, s.buffer, 8));
    s.when_waiting([&] { eventfd_write(counter, 1); });
    eventfd_t value = 0;
    s.note(eventfd_read(counter, &value));
    const itimerspec soon{{}, {0, 1}};
    s.when_waiting([&] { timerfd_settime(timer, 0, &soon, nullptr); });
    s.note(read(timer, s.buffer, 8));

    ends terminal{};
    ASSERT_EQ(openpty(&terminal[0], &terminal[1], nullptr, nullptr, nullptr), 0);
    s.when_waiting([&] { put(terminal[0], "a\n"); });
    s.note(read(s.own(terminal)[1], s.buffer, 9));
    termios mode{};
    tcgetattr(terminal[1], &mode);
    mode.c_lflag &= ~ICANON, mode.c_cc[VMIN] = 0, mode.c_cc[VTIME] = 0;
    tcsetattr(terminal[1], TCSANOW, &mode);
    s.note(read(terminal[1], s.buffer, 9));

    const temporary_folder folder;
    const int changes = s.own(inotify_init());
    inotify_add_watch(changes, folder.path.c_str(), IN_ATTRIB);
    s.when_waiting([&] { chmod(folder.path.c_str(), 0700); });
    s.note(read(changes, s.buffer, sizeof s.buffer));
    s.join();
  });
}

TEST_F(hooked_transfer, a_long_write_to_a_terminal_leaves_the_worker_free) {
  const std::string text = numbered(200'000);
  expect_both("200000", [&](scene& s) {
    ends terminal{};
    ASSERT_EQ(openpty(&terminal[0], &terminal[1], nullptr, nullptr, nullptr), 0);
    s.when_waiting([&] { EXPECT_TRUE(read_slowly(terminal[0], text.size()) == text); });
    s.note(write(s.own(terminal)[1], text.data(), text.size()));
    s.join();
  });
}

TEST_F(hooked_transfer, sendfile_to_a_pipe_waits_for_room_and_then_stops_when_it_is_full) {
  expect_both("65536 65536", [&](scene& s) {
    const ends link = s.pipe();
    const int file = file_with(s, numbered(1 << 20));
    s.note(sendfile(link[1], file, nullptr, 1 << 20));
    s.when_waiting([&] { EXPECT_EQ(read(link[0], std::string(65536, ' ').data(), 65536), 65536); });
    s.note(sendfile(link[1], file, nullptr, 1 << 20));
    s.join();
  });
}

TEST_F(hooked_transfer, a_shutdown_ends_a_wait_for_a_datagram) {
  expect_both("0 0", [](scene& s) {
    for (const int fd : {s.bound(SOCK_DGRAM), s.unix_pair(SOCK_DGRAM)[0]}) {
      s.when_waiting([&] { shutdown(fd, SHUT_RD); });
      s.note(read(fd, s.buffer, 9));
      s.join();
    }
  });
}

TEST_F(hooked_transfer, leaves_files_and_devices_whole) {
  std::string text = numbered(eight_mb);
  expect_both("8388608 0 8388608 8388608", [&](scene& s) {
    const int file = file_with(s, text), zero = s.own(open("/dev/zero", O_RDWR));
    s.note(read(file, text.data(), text.size()));
    s.note(read(file, text.data(), text.size()));
    s.note(read(zero, text.data(), text.size()));
    s.note(write(zero, text.data(), text.size()));
  });
}

TEST_F(hooked_transfer, is_not_misled_by_a_run_of_requests_and_replies) {
  expect_both("1 1 1 EAGAIN 1 1 1 4", [](scene& s) {
    const ends link = s.unix_pair();
    auto exchange = [&] {
      s.when_waiting([&] { send(link[1], "x", 1, MSG_DONTWAIT); });
      s.note(read(link[0], s.buffer, 9));
      s.join();
      put(link[0], "y");
    };
    exchange(), exchange(), exchange();
    fcntl(link[0], F_SETFL, O_NONBLOCK);
    s.note(read(link[0], s.buffer, 9));
    fcntl(link[0], F_SETFL, 0);
    exchange();
    send(link[1], "x", 1, MSG_DONTWAIT);
    {
      const weft::deadline passed(0s);
      s.note(read(link[0], s.buffer, 9));
    }
    const int file = file_with(s, "file");
    exchange();
    s.note(read(dup2(file, link[0]), s.buffer, 9));
  });
}

TEST_F(hooked_transfer, a_read_waits_for_the_low_water_mark_or_for_as_much_as_it_asks) {
  expect_both("6 2 6 2", [](scene& s) {
    for (const ends link : {s.tcp_pair(), s.unix_pair()}) {
      const int mark = 4;
      setsockopt(link[0], SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
      put(link[1], "ab");
      s.when_waiting([&] { put(link[1], "cdef"); });
      s.note(read(link[0], s.buffer, 9));
      s.join(), put(link[1], "gh");
      s.note(read(link[0], s.buffer, 2));
    }
  });
}

TEST_F(hooked_transfer, a_named_pipe_that_has_never_had_a_writer_is_at_its_end) {
  expect_both("0", [](scene& s) {
    const temporary_folder folder;
    const std::string path = folder.path / "fifo";
    mkfifo(path.c_str(), 0600);
    const int fd = s.own(open(path.c_str(), O_RDONLY | O_NONBLOCK));
    fcntl(fd, F_SETFL, 0);
    s.join(), s.note(read(fd, s.buffer, 9));
  });
}

TEST_F(hooked_transfer, recvmmsg_leaves_an_error_after_its_first_message_for_the_next_call) {
  expect_both("1 ECONNRESET", [](scene& s) {
    const ends link = s.tcp_pair();
    iovec piece{s.buffer, 9};
    std::array<mmsghdr, 2> messages{};
    for (mmsghdr& each : messages) each.msg_hdr.msg_iov = &piece, each.msg_hdr.msg_iovlen = 1;
    put(link[1], "x");
    s.when_waiting([&] { reset(link[1]); });
    s.note(recvmmsg(link[0], messages.data(), 2, 0, nullptr));
    s.note(recv(link[0], s.buffer, 9, 0));
  });
}

TEST_F(hooked_transfer, takes_a_reused_number_for_what_it_is_now) {
  const std::array<void (*)(int), 4> ways_to_close{[](int fd) { close(fd); }, [](int fd) { fclose(fdopen(fd, "r")); },
                                                   [](int fd) { close_range(fd, fd, 0); },
                                                   [](int fd) { syscall(SYS_close, fd); }};
  for (const auto close_it : ways_to_close)
    expect_both("1 1 1 1 4", [&](scene& s) {
      constexpr int number = 500;
      for (const auto make : streams) {
        const ends link = make(s);
        dup2(link[0], number);
        s.when_waiting([&] { put(link[1], "x"); });
        s.note(read(number, s.buffer, 9));
        s.join();
        close_it(number);
        put(link[1], "for the duplicate, which is still open");
      }
      s.note(read(s.own(dup2(file_with(s, "file"), number)), s.buffer, 9));
    });
}

}  // namespace
