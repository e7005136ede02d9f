// Calls that the kernel refuses, for a bad pointer or in a sandbox, and cancellation.
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/hook/scripts.hpp"
#include "tests/support/seccomp.hpp"

namespace {

using refused_call = scripted;

#ifndef WEFT_SANITIZED  // which follows the pointers itself
TEST_F(refused_call, with_a_bad_pointer_gives_efault) {
  char* const page =
      static_cast<char*>(mmap(nullptr, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  void* const bad = page + (1 << 16);
  mprotect(bad, 1 << 16, PROT_NONE);
  std::string twelve = "EFAULT";
  while (twelve.size() < 12 * 7 - 1) twelve += " EFAULT";
  expect_both(twelve + " 1", [&](scene& s) {
    const auto link = s.unix_pair(SOCK_DGRAM);
    iovec piece{s.buffer, 1};
    msghdr with_bad_pieces{};
    with_bad_pieces.msg_iov = static_cast<iovec*>(bad), with_bad_pieces.msg_iovlen = 1;
    mmsghdr* const last = static_cast<mmsghdr*>(bad) - 1;
    last->msg_hdr.msg_iov = &piece, last->msg_hdr.msg_iovlen = 1;
    s.note(recvmmsg(link[0], static_cast<mmsghdr*>(bad), 1, 0, nullptr));
    s.note(recvmmsg(link[0], last, 1, 0, static_cast<timespec*>(bad)));
    s.note(sendmmsg(link[1], static_cast<mmsghdr*>(bad), 1, 0));
    s.note(recvmsg(link[0], static_cast<msghdr*>(bad), 0));
    s.note(recvmsg(link[0], &with_bad_pieces, 0));
    s.note(sendmsg(link[1], static_cast<msghdr*>(bad), 0));
    s.note(sendmsg(link[1], &with_bad_pieces, 0));
    s.note(readv(link[0], static_cast<iovec*>(bad), 1));
    s.note(writev(link[1], static_cast<iovec*>(bad) - 1, 2));
    s.note(nanosleep(static_cast<timespec*>(bad), nullptr));
    s.note(select(link[0] + 1, static_cast<fd_set*>(bad), nullptr, nullptr, nullptr));
    s.note(sendfile(link[1], s.own(open("/proc/self/exe", O_RDONLY)), static_cast<off_t*>(bad), 1));
    s.say(std::to_string(sendmmsg(link[1], last, 2, 0)));
  });
}

TEST(hooked_epoll_pwait2, is_a_cancellation_point_on_a_plain_thread) {
  pthread_t waiter{};
  auto wait_cancelled = [](void*) -> void* {
    epoll_event event{};
    const timespec at_once{};
    pthread_cancel(pthread_self());
    return epoll_pwait2(-1, &event, 1, &at_once, nullptr), nullptr;
  };
  void* result = nullptr;
  pthread_create(&waiter, nullptr, wait_cancelled, nullptr);
  pthread_join(waiter, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
}
#endif

TEST(a_sandbox_that_refuses_pwritev2, still_lets_a_pipe_park) {
  scene s;
  const auto ends = s.pipe();
  const std::string text = numbered(200'000);
  weft::runtime({.workers = 1}).run([&] {
    ASSERT_TRUE(filter_calls({SYS_pwritev2, SYS_preadv2}, SECCOMP_RET_ERRNO | EPERM));
    const auto writer = weft::spawn([&] { put(ends[1], text); });
    EXPECT_TRUE(read_slowly(ends[0], text.size()) == text);
  });
}

}  // namespace
