// pthread_cancel of a plain thread unwinds through each hook that stands in front of a cancellation point.
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>

#include <csignal>
#include <mutex>

#include "tests/hook/scripts.hpp"

namespace {

using named_calls = std::vector<std::pair<const char*, std::function<void()>>>;
#define WEFT_CALL(...) {#__VA_ARGS__, [&] { static_cast<void>(!(__VA_ARGS__)); }}

/// Makes each call with a cancel pending, and under a lock that the unwinding has to release.
void expect_cancellation_points(const named_calls& calls) {
  static std::mutex lock;
  auto body = [](void* call) -> void* {
    const std::lock_guard guard(lock);
    pthread_cancel(pthread_self());
    (*static_cast<std::function<void()>*>(call))();
    return nullptr;
  };
  for (auto [name, call] : calls) {
    pthread_t thread{};
    void* outcome = nullptr;
    ASSERT_EQ(pthread_create(&thread, nullptr, body, &call), 0);
    pthread_join(thread, &outcome);
    EXPECT_EQ(outcome, PTHREAD_CANCELED) << name;
    ASSERT_TRUE(std::unique_lock(lock, std::try_to_lock)) << name;
  }
}

struct cancelled_thread : testing::Test {
  void SetUp() override {
    if (!plain_build) GTEST_SKIP() << "a sanitizer's own wrappers don't clean up when a thread unwinds through them";
  }
};

TEST_F(cancelled_thread, unwinds_through_the_calls_on_descriptors) {
  scene s;
  const int fd = s.unix_pair()[0], listener = s.listener(), epoll = s.own(epoll_create1(0));
  iovec piece{s.buffer, 1};
  mmsghdr message{};
  epoll_event event{};
  eventfd_t count = 0;
  struct flock range{};
  expect_cancellation_points({
      WEFT_CALL(read(fd, s.buffer, 1)),
      WEFT_CALL(readv(fd, &piece, 1)),
      WEFT_CALL(preadv2(fd, &piece, 1, -1, 0)),
      WEFT_CALL(eventfd_read(fd, &count)),
      WEFT_CALL(write(fd, s.buffer, 1)),
      WEFT_CALL(writev(fd, &piece, 1)),
      WEFT_CALL(recv(fd, s.buffer, 1, 0)),
      WEFT_CALL(recvfrom(fd, s.buffer, 1, 0, nullptr, nullptr)),
      WEFT_CALL(recvmsg(fd, &message.msg_hdr, 0)),
      WEFT_CALL(recvmmsg(fd, &message, 1, 0, nullptr)),
      WEFT_CALL(send(fd, s.buffer, 1, 0)),
      WEFT_CALL(sendto(fd, s.buffer, 1, 0, nullptr, 0)),
      WEFT_CALL(sendmsg(fd, &message.msg_hdr, 0)),
      WEFT_CALL(sendmmsg(fd, &message, 1, 0)),
      WEFT_CALL(accept(listener, nullptr, nullptr)),
      WEFT_CALL(accept4(listener, nullptr, nullptr, 0)),
      WEFT_CALL(scene::connect_to(fd, listener)),
      WEFT_CALL(poll(nullptr, 0, -1)),
      WEFT_CALL(ppoll(nullptr, 0, nullptr, nullptr)),
      WEFT_CALL(select(0, nullptr, nullptr, nullptr, nullptr)),
      WEFT_CALL(pselect(0, nullptr, nullptr, nullptr, nullptr, nullptr)),
      WEFT_CALL(epoll_wait(epoll, &event, 1, -1)),
      WEFT_CALL(epoll_pwait(epoll, &event, 1, -1, nullptr)),
      WEFT_CALL(fcntl(fd, F_SETLKW, &range)),
      WEFT_CALL(lockf(fd, F_LOCK, 0)),
      WEFT_CALL(close(-1)),
  });
}

TEST_F(cancelled_thread, unwinds_through_the_waits_for_time_threads_and_processes) {
  const timespec span{1000, 0}, until = from_now(1000s);
  siginfo_t details{};
  sem_t empty;
  sem_init(&empty, 0, 0);
  weft::event is_over;
  std::jthread idle([&] { static_cast<void>(is_over.wait()); });
  // glibc declares these two noexcept, which this test's own frames must not believe.
  pid_t (*const volatile any_child)(int*, int, rusage*) = wait3;
  pid_t (*const volatile one_child)(pid_t, int*, int, rusage*) = wait4;
  expect_cancellation_points({
      WEFT_CALL(sleep(1000)),
      WEFT_CALL(usleep(999'999)),
      WEFT_CALL(nanosleep(&span, nullptr)),
      WEFT_CALL(thrd_sleep(&span, nullptr)),
      WEFT_CALL(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, nullptr)),
      WEFT_CALL(sem_wait(&empty)),
      WEFT_CALL(sem_timedwait(&empty, &until)),
      WEFT_CALL(pthread_join(idle.native_handle(), nullptr)),
      WEFT_CALL(wait(nullptr)),
      WEFT_CALL(waitpid(-1, nullptr, 0)),
      WEFT_CALL(waitid(P_ALL, 0, &details, WEXITED)),
      WEFT_CALL(any_child(nullptr, 0, nullptr)),
      WEFT_CALL(one_child(-1, nullptr, 0, nullptr)),
      WEFT_CALL(one_child(-1, nullptr, WNOHANG, nullptr)),
      WEFT_CALL(system("true")),
  });
  is_over.set();
}

#undef WEFT_CALL

}  // namespace
