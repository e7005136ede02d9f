#include <pthread.h>
#include <unistd.h>

#include "tests/support/harness.hpp"

namespace {

enum class party : std::uint8_t { fiber, thread, thread_under_a_lock, own_thread };

std::ostream& operator<<(std::ostream& out, party kind) {
  constexpr const char* names[] = {"fiber", "thread", "thread under a lock", "own_thread"};
  return out << names[static_cast<int>(kind)];
}

// A thread that holds a lock waits in slices, and any other in libc's own call.
constexpr party every_party[] = {party::fiber, party::thread, party::thread_under_a_lock, party::own_thread};

struct a_rwlock_that_prefers_writers : on_workers<1> {
  std::jthread start(party kind, const std::function<void()>& body) {
    return std::jthread([this, kind, body] {
      std::mutex unrelated;
      if (kind == party::thread) return body();
      if (kind == party::thread_under_a_lock) return holding(unrelated), body();
      pool->spawn({.own_thread = kind == party::own_thread}, body).get();
    });
  }

  /// A fiber that reads until `may_leave` is done.
  weft::task<> start_holder(weft::wait_group& may_leave) {
    return spawn_parked(*pool, [&] { read_during([&] { may_leave.wait(); }); });
  }

  void read_during(const std::function<void()>& body) {
    EXPECT_EQ(pthread_rwlock_rdlock(&lock), 0);
    body();
    pthread_rwlock_unlock(&lock);
  }

  void write() {
    EXPECT_EQ(pthread_rwlock_wrlock(&lock), 0);
    ++writes;
    pthread_rwlock_unlock(&lock);
  }

  void await_waiting_writer() {
    spin_until([&] { return pthread_rwlock_tryrdlock(&lock) == EBUSY || pthread_rwlock_unlock(&lock) != 0; });
  }

  static timespec in(std::chrono::nanoseconds span) {
    const std::chrono::nanoseconds when = std::chrono::system_clock::now().time_since_epoch() + span;
    return {when / 1s, (when % 1s).count()};
  }

  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  int writes = 0;
};

TEST_F(a_rwlock_that_prefers_writers, keeps_new_readers_behind_a_waiting_writer) {
  for (const party writer_is : every_party)
    for (const party reader_is : every_party) {
      SCOPED_TRACE(testing::Message() << "writer: " << writer_is << ", reader: " << reader_is);
      writes = 0;
      weft::wait_group may_leave(1), was_refused(1);
      const auto holder = start_holder(may_leave);
      const std::jthread writer = start(writer_is, [&] { write(); });
      await_waiting_writer();
      const std::jthread reader = start(reader_is, [&] {
        const timespec soon = in(2ms);
        EXPECT_EQ(pthread_rwlock_tryrdlock(&lock), EBUSY);
        EXPECT_EQ(pthread_rwlock_timedrdlock(&lock, &soon), ETIMEDOUT);
        was_refused.done();
        read_during([&] { EXPECT_EQ(writes, 1); });
      });
      was_refused.wait();
      may_leave.done();
    }
}

TEST_F(a_rwlock_that_prefers_writers, lets_readers_in_when_the_writer_gives_up) {
  for (const party writer_is : every_party) {
    weft::wait_group may_leave(1);
    std::atomic<bool> has_given_up = false;
    const auto holder = start_holder(may_leave);
    const std::jthread writer = start(writer_is, [&] {
      const timespec soon = in(20ms);
      EXPECT_EQ(pthread_rwlock_timedwrlock(&lock, &soon), ETIMEDOUT);
      has_given_up = true;
    });
    pool->run([&] {
      while (!has_given_up) read_during([] {}), usleep(100);
    });
    may_leave.done();
  }
}

TEST_F(a_rwlock_that_prefers_writers, does_not_keep_a_woken_writer_from_its_thread) {
  const std::function<void()> ways_to_read[] = {[&] { read_during([&] { EXPECT_EQ(writes, 1); }); },
                                                [&] {
                                                  while (pthread_rwlock_tryrdlock(&lock) != 0) continue;
                                                  EXPECT_EQ(writes, 1);
                                                  pthread_rwlock_unlock(&lock);
                                                },
                                                [&] {
                                                  const weft::unhooked keeps_its_thread;
                                                  read_during([] {});
                                                }};
  for (const auto& read_again : ways_to_read)
    pool->run([&] {
      writes = 0;
      weft::task<> writer;
      read_during([&] {
        weft::wait_group is_about_to_write(1);
        writer = weft::spawn([&] { is_about_to_write.done(), write(); });
        is_about_to_write.wait();
      });
      read_again();
      writer.get();
    });
}

TEST_F(a_rwlock_that_prefers_writers, serves_every_writer_among_readers_that_overlap) {
  constexpr int rounds = 20, all_writes = rounds * static_cast<int>(std::size(every_party));
  std::vector<std::jthread> all;
  for (const party kind : every_party) {
    for (int reader = 0; reader < 3; ++reader)
      all.push_back(start(kind, [&] {
        for (bool is_done = false; !is_done;) read_during([&] { usleep(500), is_done = writes == all_writes; });
      }));
    all.push_back(start(kind, [&] {
      for (int round = 0; round < rounds; ++round) write(), usleep(200);
    }));
  }
  all.clear();
  EXPECT_EQ(writes, all_writes);
}

TEST_F(a_rwlock_that_prefers_writers, is_the_only_kind_that_keeps_a_reader_out) {
  pthread_rwlock_init(&lock, nullptr);
  weft::wait_group may_leave(1);
  const auto holder = start_holder(may_leave);
  const auto writer = spawn_parked(*pool, [&] { write(); });
  on_fiber_and_thread([&] { read_during([&] { EXPECT_EQ(writes, 0); }); });
  may_leave.done();
}

}  // namespace
