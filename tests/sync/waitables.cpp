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
      {"channel_recv", make<channel_recv>},         {"channel_send", make<channel_send>},
      {"channel_close", make<channel_close>},       {"task_join", make<task_join>},
      {"socket_read", make<socket_read>},           {"mutex", make<mutex_lock>},
      {"wait_group", make<wait_group_wait>, false},
  };
  return kinds;
}
