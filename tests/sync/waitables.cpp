#include "tests/sync/waitables.hpp"

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

namespace {

using std::chrono::nanoseconds;

/// For waits that a deadline ends.
class interruptible : public waitable {
  virtual std::error_code wait() = 0;

  bool wait_for(nanoseconds limit) final {
    const weft::deadline bound(limit);
    const std::error_code error = wait();
    EXPECT_TRUE(!error || (error == timed_out && bound.expired())) << error.message();
    return !error;
  }
};

class channel_recv final : public interruptible {
  std::error_code wait() override { return line_.recv().error(); }
  void release() override { line_.send(1); }

  weft::channel<int> line_{1};
};

class channel_send final : public interruptible {
 public:
  channel_send() { line_.send(0); }

 private:
  std::error_code wait() override { return line_.send(1).error(); }
  void release() override { EXPECT_EQ(line_.recv().value(), 0); }

  weft::channel<int> line_{1};
};

class channel_close final : public interruptible {
  std::error_code wait() override {
    const std::error_code error = line_.recv().error();
    return error == weft::errc::closed ? std::error_code() : error;
  }
  void release() override { line_.close(); }

  weft::channel<int> line_;
};

class task_join final : public interruptible {
 public:
  explicit task_join(weft::runtime& pool) : child_(pool.spawn([] { this_fiber::sleep_for(1h); })) {}

 private:
  std::error_code wait() override { return child_.join().error(); }
  void release() override { child_.cancel(); }

  weft::task<> child_;
};

class socket_read final : public interruptible {
  std::error_code wait() override {
    std::array<char, 8> buffer;
    return link_.near.read(buffer).error();
  }
  // The reader may close both ends while this is under way, which is no error of its own.
  void release() override { static_cast<void>(link_.far.write("!")); }

  connection link_;
};

class pipe_readable final : public interruptible {
  std::error_code wait() override { return weft::wait_readable(pipe_.reader.get()).error(); }
  // TSan orders a write to a pipe only before the read of it, and nobody reads here.
  void release() override {
    const int writer = pipe_.writer.get();
    weft::detail::tell_tsan_of_socket_write();
    EXPECT_EQ(weft::detail::system_call(SYS_write, writer, "!", 1UL), 1);
  }

  plain_pipe pipe_;
};

class mutex_lock final : public waitable {
 public:
  mutex_lock() { lock_.lock(); }

 private:
  bool wait_for(nanoseconds limit) override { return std::unique_lock(lock_, limit).owns_lock(); }
  void release() override { lock_.unlock(); }

  weft::mutex lock_;
};

class wait_group_wait final : public waitable {
  bool wait_for(nanoseconds /*limit*/) override { return group_.wait(), true; }
  void release() override { group_.done(); }

  weft::wait_group group_{1};
};

class group_join final : public interruptible {
 public:
  explicit group_join(weft::runtime& pool) : children_(pool) {
    for (int i = 0; i < 2; ++i) children_.go([] { this_fiber::sleep_for(1h); });
  }

 private:
  std::error_code wait() override { return children_.join().error(); }
  void release() override { children_.cancel(); }

  weft::task_group children_;
};

class event_wait final : public interruptible {
  std::error_code wait() override { return flag_.wait().error(); }
  void release() override { flag_.set(); }

  weft::event flag_;
};

class semaphore_acquire final : public interruptible {
  std::error_code wait() override { return slots_.acquire().error(); }
  void release() override { held_.release(); }

  weft::semaphore slots_{1};
  weft::semaphore::permit held_ = slots_.try_acquire().value();
};

class generator_resume final : public interruptible {
  std::error_code wait() override {
    return *weft::generator<std::error_code>([&](auto& yield) { yield(line_.recv().error()); }).resume();
  }
  void release() override { line_.send(1); }

  weft::channel<int> line_{1};
};

/// Waits on every kind of case at once, and is released through one of them.
template <std::size_t Index>
class select_wait final : public waitable {
 public:
  explicit select_wait(weft::runtime& pool) : child_(pool.spawn([] { this_fiber::sleep_for(1h); })) { full_.send(0); }

 private:
  bool wait_for(nanoseconds limit) override {
    const std::size_t index =
        weft::select(on_recv(empty_), on_send(full_, 1), on_event(flag_), on_done(child_), weft::on_timeout(limit))
            .value();
    EXPECT_THAT(index, testing::AnyOf(Index, 4));
    return index == Index;
  }

  void release() override {
    if (Index == 0) empty_.send(1);
    if (Index == 1) full_.recv().value();
    if (Index == 2) flag_.set();
    if (Index == 3) child_.cancel();
  }

  weft::channel<int> empty_{1}, full_{1};
  weft::event flag_;
  weft::task<> child_;
};

template <class Holder, class Waiter>
class shared_mutex_lock final : public waitable {
  bool wait_for(nanoseconds limit) override { return Waiter(lock_, limit).owns_lock(); }
  void release() override { Holder(std::move(held_)).unlock(); }

  weft::shared_mutex lock_;
  Holder held_{lock_};
};
using reader = std::shared_lock<weft::shared_mutex>;
using writer = std::unique_lock<weft::shared_mutex>;

class condition_wait final : public waitable {
  bool wait_for(nanoseconds limit) override {
    std::unique_lock guard(lock_);
    return changed_.wait_for(guard, limit, [&] { return ready_; });
  }
  void release() override {
    const std::lock_guard guard(lock_);
    ready_ = true;
    changed_.notify_one();
  }

  weft::mutex lock_;
  weft::condition_variable changed_;
  bool ready_ = false;
};

class call_once_wait final : public waitable {
 public:
  explicit call_once_wait(weft::runtime& pool) {
    first_ = spawn_parked(pool, [this] { weft::call_once(once_, [this] { gate_.wait(); }); });
  }

 private:
  bool wait_for(nanoseconds /*limit*/) override {
    return weft::call_once(once_, [] { FAIL(); }), true;
  }
  void release() override { gate_.done(); }

  weft::wait_group gate_{1};
  weft::task<> first_;
  weft::once_flag once_;  // destroyed first, while the first caller may still be leaving it
};

template <class Kind>
std::unique_ptr<waitable> make([[maybe_unused]] weft::runtime& pool) {
  if constexpr (std::is_default_constructible_v<Kind>) {
    return std::make_unique<Kind>();
  } else {
    return std::make_unique<Kind>(pool);
  }
}

}  // namespace

const std::vector<waitable_kind>& every_waitable() {
  static const std::vector<waitable_kind> kinds{
      {"channel_recv", make<channel_recv>},
      {"channel_send", make<channel_send>},
      {"channel_close", make<channel_close>},
      {"task_join", make<task_join>},
      {"socket_read", make<socket_read>},
      {"wait_readable", make<pipe_readable>},
      {"group_join", make<group_join>},
      {"event", make<event_wait>},
      {"semaphore", make<semaphore_acquire>},
      {"generator", make<generator_resume>},
      {"select_recv", make<select_wait<0>>},
      {"select_send", make<select_wait<1>>},
      {"select_event", make<select_wait<2>>},
      {"select_done", make<select_wait<3>>},
      {"mutex", make<mutex_lock>},
      {"write_after_write", make<shared_mutex_lock<writer, writer>>},
      {"write_after_read", make<shared_mutex_lock<reader, writer>>},
      {"read_after_write", make<shared_mutex_lock<writer, reader>>},
      {"condition_variable", make<condition_wait>},
      {"call_once", make<call_once_wait>, false},
      {"wait_group", make<wait_group_wait>, false},
  };
  return kinds;
}
