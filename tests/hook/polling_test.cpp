#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <csignal>

#include "tests/hook/scripts.hpp"
#include "tests/support/sockets.hpp"

namespace {

using hooked_poll = scripted;
using hooked_select = scripted;
using hooked_epoll = scripted;
using ends = std::array<int, 2>;
constexpr int closed_number = 60;

void note_poll(scene& s, std::vector<pollfd> set, int timeout) {
  s.note(poll(set.data(), set.size(), timeout));
  std::string events = "[";
  for (const pollfd& each : set) events += std::to_string(each.revents) + ",";
  s.say(events + "]");
}

fd_set set_of(std::initializer_list<int> descriptors) {
  fd_set set{};
  for (const int fd : descriptors) FD_SET(fd, &set);
  return set;
}

TEST_F(hooked_poll, reports_the_one_of_three_that_is_ready) {
  expect_both("1 [0,1,0,]", [](scene& s) {
    const ends first = s.pipe(), second = s.tcp_pair(), third = s.unix_pair();
    s.when_waiting([&] { put(second[1], "x"); });
    note_poll(s, {{first[0], POLLIN, 0}, {second[0], POLLIN, 0}, {third[0], POLLIN, 0}}, -1);
    s.join();
  });
}

TEST_F(hooked_poll, takes_a_descriptor_twice_and_negative_and_closed_ones) {
  expect_both("2 [1,0,0,1,] 1 [0,32,] 1 [16,]", [](scene& s) {
    const ends link = s.unix_pair(), other = s.unix_pair();
    s.when_waiting([&] { put(link[1], "x"); });
    note_poll(s, {{link[0], POLLIN, 0}, {-1, POLLIN, 7}, {link[0], POLLPRI, 0}, {link[0], POLLIN, 0}}, -1);
    note_poll(s, {{other[0], POLLIN, 0}, {closed_number, POLLIN, 0}}, -1);
    s.when_waiting([&] { shutdown(other[1], SHUT_RDWR); });
    note_poll(s, {{other[0], 0, 0}}, -1);
    s.join();
  });
}

TEST_F(hooked_poll, times_out_with_nothing_ready_or_nothing_listed_and_finds_a_file_ready) {
  expect_both("0 [0,] 0 [0,] 0 [] 1 [1,] 0 [0,] EINVAL in-time", [](scene& s) {
    const int idle = s.pipe()[0], file = s.own(open("/proc/self/exe", O_RDONLY));
    const auto start = weft::clock::now();
    note_poll(s, {{idle, POLLIN, 0}}, 0);
    note_poll(s, {{idle, POLLIN, 0}}, 10);
    note_poll(s, {}, 10);
    note_poll(s, {{file, POLLIN, 0}}, -1);
    note_poll(s, {{file, POLLPRI, 0}}, 10);
    const timespec bad{0, -1};
    s.note(ppoll(nullptr, 0, &bad, nullptr));
    s.say(weft::clock::now() - start >= 30ms ? "in-time" : "early");
  });
}

TEST_F(hooked_poll, shares_a_socket_that_weft_owns_with_its_own_waits) {
  connection link;
  pool->run([&] {
    for (int round = 0; round < 3; ++round) {
      auto reader = weft::spawn([&] { return read_text(link.near); });
      this_fiber::yield();
      link.far.write_all("own").value();
      EXPECT_EQ(reader.get(), "own");
      auto writer = weft::spawn([&] { link.far.write_all("polled").value(); });
      pollfd owned{link.near.native_handle(), POLLIN, 0};
      EXPECT_EQ(poll(&owned, 1, -1), 1);
      EXPECT_EQ(read_text(link.near), "polled");
    }
  });
}

TEST_F(hooked_select, leaves_only_what_is_ready_and_the_time_that_is_left) {
  expect_both("1 010 less 0 0 0", [](scene& s) {
    const ends first = s.pipe(), second = s.tcp_pair(), third = s.unix_pair();
    fd_set readable = set_of({first[0], second[0], third[0]});
    timeval timeout{1000, 0};
    s.when_waiting([&] { put(second[1], "x"); });
    s.note(select(FD_SETSIZE, &readable, nullptr, nullptr, &timeout));
    s.join();
    std::string members;
    for (const int fd : {first[0], second[0], third[0]}) members += FD_ISSET(fd, &readable) ? '1' : '0';
    s.say(members);
    s.say(timeout.tv_sec > 500 && timeout.tv_sec < 1000 ? "less" : "wrong");

    readable = set_of({first[0]}), timeout = {0, 10'000};
    s.note(select(first[0] + 1, &readable, nullptr, nullptr, &timeout));
    s.note(FD_ISSET(first[0], &readable));
    s.note(timeout.tv_sec + timeout.tv_usec);
  });
}

TEST_F(hooked_select, takes_no_descriptors_a_file_urgent_data_and_bad_arguments) {
  expect_both("0 0 2 1 EBADF 1 EINVAL EINVAL", [](scene& s) {
    timeval brief{0, 1000}, none{}, negative{-1, 0};
    s.note(select(0, nullptr, nullptr, nullptr, &brief));
    s.note(select(0, nullptr, nullptr, nullptr, &none));
    const int file = s.own(open("/proc/self/exe", O_RDONLY));
    fd_set readable = set_of({file}), writable = readable;
    s.note(pselect(file + 1, &readable, &writable, nullptr, nullptr, nullptr));

    const ends link = s.tcp_pair();
    fd_set urgent = set_of({link[0]});
    s.when_waiting([&] { send(link[1], "!", 1, MSG_OOB); });
    s.note(select(link[0] + 1, nullptr, nullptr, &urgent, nullptr));
    s.join();
    readable = set_of({closed_number});
    s.note(select(closed_number + 1, &readable, nullptr, nullptr, nullptr));
    s.note(FD_ISSET(closed_number, &readable));
    s.note(select(-1, nullptr, nullptr, nullptr, nullptr));
    s.note(select(0, nullptr, nullptr, nullptr, &negative));
  });
}

TEST_F(hooked_select, does_not_spin_on_a_hang_up_that_it_was_not_asked_about) {
  expect_both("0", [](scene& s) {
    const ends link = s.unix_pair();
    shutdown(link[1], SHUT_RDWR);
    fd_set urgent = set_of({link[0]});
    timeval timeout{0, 50'000};
    s.note(select(link[0] + 1, nullptr, nullptr, &urgent, &timeout));
  });
  EXPECT_LT(pool->stats().switches, 50);
}

TEST_F(hooked_epoll, waits_in_each_form) {
  expect_both("1 1 1 7 0 EINVAL", [](scene& s) {
    const ends link = s.pipe();
    const int epoll = s.own(epoll_create1(0));
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = 7}};
    epoll_ctl(epoll, EPOLL_CTL_ADD, link[0], &event);
    auto soon = [&] { return s.when_waiting([&] { put(link[1], "x"); }), epoll; };
    s.note(epoll_wait(soon(), &event, 1, -1));
    s.note(epoll_pwait(soon(), &event, 1, -1, nullptr));
    s.note(epoll_pwait2(soon(), &event, 1, nullptr, nullptr));
    s.note(event.data.u64);
    s.join();
    s.note(epoll_wait(epoll, &event, 1, 10));
    s.note(epoll_wait(link[0], &event, 1, -1));
  });
}

TEST_F(hooked_poll, is_ended_by_a_signal_that_only_its_mask_lets_in) {
  signal(SIGUSR1, [](int) {});
  expect_both("EINTR EINTR EINTR", [](scene& s) {
    const weft::pin for_pthread_self;
    sigset_t blocked{}, open{};
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, &open);
    auto soon = [&] { return s.when_waiting([caller = pthread_self()] { pthread_kill(caller, SIGUSR1); }), &open; };
    epoll_event event{};
    s.note(ppoll(nullptr, 0, nullptr, soon()));
    s.note(pselect(0, nullptr, nullptr, nullptr, nullptr, soon()));
    s.note(epoll_pwait(s.own(epoll_create1(0)), &event, 1, -1, soon()));
    s.join();
    pthread_sigmask(SIG_SETMASK, &open, nullptr);
  });
}

}  // namespace
