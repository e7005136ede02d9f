#include "tests/sync/waitables.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/un.h>

#include <weft/asio.hpp>
// After weft's header, which works round a missing include in Asio 1.74.
#include <boost/asio/io_context.hpp>
#include <future>

#include "tests/support/harness.hpp"
#include "tests/support/lines.hpp"
#include "tests/support/sockets.hpp"
#include "tests/tls/certificates.hpp"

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

class condition_wait_interruptibly final : public interruptible {
  std::error_code wait() override {
    std::unique_lock guard(lock_);
    return changed_.wait_interruptibly(guard, [&] { return ready_; }).error();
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

template <bool InSelect>
class permit_wait final : public interruptible {
  std::error_code wait() override {
    return InSelect ? weft::select(on_acquire(slots_)).error() : slots_.acquire().error();
  }
  void release() override { held_.release(); }

  weft::semaphore slots_{1};
  weft::semaphore::permit held_ = slots_.try_acquire().value();
};

template <bool InSelect>
class future_wait final : public interruptible {
  std::error_code wait() override { return InSelect ? weft::select(on_done(later_)).error() : later_.get().error(); }
  void release() override { answer_.set_value(1); }

  weft::promise<int> answer_;
  weft::future<int> later_ = answer_.get_future();
};

// A subscription is for one fiber at a time, and some tests have many wait at once.
template <bool InSelect>
class subscription_wait final : public interruptible {
  std::error_code wait() override {
    weft::subscription<int> feed = news_.subscribe();
    if (was_sent_) return {};
    return InSelect ? weft::select(on_recv(feed)).error() : feed.recv().error();
  }
  void release() override {
    const weft::broadcast<int> own = news_;
    was_sent_ = true;
    own.send(1);
  }

  weft::broadcast<int> news_{1};
  std::atomic<bool> was_sent_ = false;
};

class pool_acquire final : public interruptible {
  std::error_code wait() override { return numbers_.acquire().error(); }
  void release() override { held_.release(); }

  weft::pool<int> numbers_{1, [] { return 1; }};
  weft::pool<int>::lease held_ = numbers_.try_acquire().value();
};

// It waits behind one whose token will never come.
class rate_limiter_acquire final : public interruptible {
 public:
  explicit rate_limiter_acquire(weft::runtime& pool) {
    calls_.try_acquire().value();
    ahead_ = spawn_parked(pool, [this] { EXPECT_EQ(calls_.acquire().error(), canceled); });
  }

 private:
  std::error_code wait() override { return calls_.acquire(0).error(); }
  void release() override { ahead_.cancel(); }

  weft::rate_limiter calls_{1e-6, 1};
  weft::task<> ahead_;
};

class error_group_wait final : public interruptible {
  std::error_code wait() override {
    weft::error_group children;
    children.go([this] { return flag_.wait(); });
    return children.wait().error();
  }
  void release() override { flag_.set(); }

  weft::event flag_;
};

class parallel_for_wait final : public interruptible {
  std::error_code wait() override {
    return weft::parallel_for(2, [this](int) { return flag_.wait(); }).error();
  }
  void release() override { flag_.set(); }

  weft::event flag_;
};

class offload_wait final : public interruptible {
  std::error_code wait() override {
    auto until_set_or_left = [flag = flag_](const std::stop_token& stop) {
      weft::event has_left;
      const std::stop_callback on_stop(stop, [&] { has_left.set(); });
      weft::select(on_event(*flag), on_event(has_left)).value();
    };
    return weft::offload(until_set_or_left).error();
  }
  void release() override { flag_->set(); }

  std::shared_ptr<weft::event> flag_ = std::make_shared<weft::event>();
};

/// Starts its helpers on the test's runtime, where a plain thread would use the default one.
template <class Inner>
class on_runtime final : public waitable {
 public:
  explicit on_runtime(weft::runtime& pool) : pool_(pool) {}

 private:
  bool wait_for(nanoseconds limit) override {
    auto wait = [&] { return static_cast<waitable&>(inner_).wait_for(limit); };
    return this_fiber::id() != 0 ? wait() : pool_.run(wait);
  }
  void release() override { static_cast<waitable&>(inner_).release(); }

  weft::runtime& pool_;
  Inner inner_;
};

class await_future final : public waitable {
  bool wait_for(nanoseconds /*limit*/) override { return weft::await(later_).has_value(); }
  void release() override { answer_.set_value(); }

  weft::promise<> answer_;
  weft::future<> later_ = answer_.get_future();
};

/// Waits on descriptors and other cases at once, and is released through one of them.
template <std::size_t Index>
class select_io_wait final : public waitable {
  bool wait_for(nanoseconds limit) override {
    const std::size_t index = weft::select(on_hangup(link_.near), on_readable(link_.near), on_recv(empty_),
                                           on_acquire(slots_), weft::on_timeout(limit))
                                  .value();
    EXPECT_TRUE(index == Index || index == 4 || (Index == 0 && index == 1)) << index;
    return index != 4;
  }
  void release() override {
    if (Index == 0) static_cast<void>(link_.far.shutdown_write());
    if (Index == 1) static_cast<void>(link_.far.write("!"));
    if (Index == 2) empty_.send(1);
    if (Index == 3) held_.release();
  }

  connection link_;
  weft::channel<int> empty_{1};
  weft::semaphore slots_{1};
  weft::semaphore::permit held_ = slots_.try_acquire().value();
};

class pipe_read final : public interruptible {
  std::error_code wait() override {
    std::array<char, 8> buffer;
    return ends_.first.read(buffer).error();
  }
  void release() override { static_cast<void>(ends_.second.write("!")); }

  std::pair<weft::pipe_stream, weft::pipe_stream> ends_ = weft::pipe_stream::pair().value();
};

class process_wait final : public interruptible {
  std::error_code wait() override {
    const std::error_code error = child_.wait().error();
    EXPECT_TRUE(error || was_released_);
    return error;
  }
  // The wake-up comes through another process, which TSan can't follow.
  void release() override {
    weft::pipe_stream own = std::move(input_);
    was_released_ = true;
  }

  weft::process child_ = weft::process::start({"cat"}).value();
  weft::pipe_stream input_ = std::move(child_.in());
  std::atomic<bool> was_released_ = false;
};

/// Each wait runs a program that needs a file's lock, and the release gives that up.
class process_run final : public interruptible {
 public:
  process_run() { EXPECT_EQ(flock(holder_->get(), LOCK_EX), 0); }

 private:
  std::error_code wait() override {
    const auto output = weft::process::run({"flock", "--no-fork", folder_.path, "echo", "locked"});
    EXPECT_TRUE(!output || (was_released_ && output->out == "locked\n"));
    return output.error();
  }
  void release() override {
    const auto own = std::move(holder_);  // closed last, because the waiter may then destroy this
    was_released_ = true;
  }

  temporary_folder folder_;
  std::unique_ptr<weft::detail::scoped_fd> holder_ =
      std::make_unique<weft::detail::scoped_fd>(open(folder_.path.c_str(), O_RDONLY | O_CLOEXEC));
  std::atomic<bool> was_released_ = false;
};

struct tls_contexts {
  weft::tls_context serving, asking;
};

const tls_contexts& shared_contexts() {
  // Made on a thread, because no fiber may wait inside a static's initialiser.
  static const tls_contexts both = std::async(std::launch::async, [] {
                                     const certificate own;
                                     return tls_contexts{own.server(), own.trusting_client()};
                                   }).get();
  return both;
}

class tls_read final : public interruptible {
 public:
  explicit tls_read(weft::runtime& pool) : link_(pool, shared_contexts().serving, shared_contexts().asking) {}

 private:
  std::error_code wait() override {
    std::array<char, 8> buffer;
    return link_.client->read(buffer).error();
  }
  void release() override { static_cast<void>(link_.server->write("!")); }

  tls_link link_;
};

/// A handshake that fails takes its connection with it, so each wait has a new one. Its peer is silent until the
/// release.
template <bool IsServer>
class tls_handshake final : public interruptible {
 public:
  explicit tls_handshake(weft::runtime& pool) : pool_(pool) {}

 private:
  weft::result<weft::tls_stream> shake_hands(bool as_server, connection& over) const {
    return as_server ? weft::tls_stream::accept(std::move(over.far), contexts_.serving)
                     : weft::tls_stream::connect(std::move(over.near), contexts_.asking, "localhost");
  }
  std::error_code wait() override {
    std::optional<weft::shield> patient(std::in_place);
    connection plain;
    auto peer = pool_.spawn([&] { return may_answer_.wait().and_then([&] { return shake_hands(!IsServer, plain); }); });
    patient.reset();
    const weft::result<weft::tls_stream> own = shake_hands(IsServer, plain);
    patient.emplace();
    if (!own) peer.cancel();
    EXPECT_TRUE(peer.get() || !own);
    return own.error();
  }
  void release() override { may_answer_.set(); }

  weft::runtime& pool_;
  const tls_contexts& contexts_ = shared_contexts();
  weft::event may_answer_;
};

class asio_post final : public waitable {
  bool wait_for(nanoseconds /*limit*/) override { return boost::asio::post(*context_, weft::use_fiber).has_value(); }
  // It must not block, because the waiter may need this worker to post.
  void release() override {
    for (const auto own = context_; own->restart(), own->poll() == 0;) this_fiber::yield();
  }

  std::shared_ptr<boost::asio::io_context> context_ = std::make_shared<boost::asio::io_context>();
};

template <bool InSelect>
class line_at_semaphore final : public waiting_line {
  void hold(const std::function<void()>& meanwhile) override { slots_.acquire().value(), meanwhile(); }
  void pass() override { InSelect ? void(weft::select(on_acquire(slots_)).value()) : void(slots_.acquire().value()); }
  bool has_newcomers() const override { return true; }

  weft::semaphore slots_{1};
};

class line_at_pool final : public waiting_line {
 public:
  line_at_pool() { numbers_.acquire().value(); }

 private:
  void hold(const std::function<void()>& meanwhile) override { numbers_.acquire().value(), meanwhile(); }
  void pass() override { numbers_.acquire().value(); }
  bool has_newcomers() const override { return true; }

  weft::pool<int> numbers_{1, [] { return 1; }};
};

// They wait behind one that asks for too much, while their tokens pile up.
class line_at_rate_limiter final : public waiting_line {
  static constexpr std::ptrdiff_t burst = 1'000'000'000'000;

  void hold(const std::function<void()>& meanwhile) override {
    calls_.acquire(burst).value();
    auto ahead = spawn_parked(weft::current_runtime(), [this] { EXPECT_EQ(calls_.acquire(burst).error(), canceled); });
    meanwhile();
  }
  void pass() override { calls_.acquire().value(); }

  weft::rate_limiter calls_{1e6, burst};
};

template <bool AreSenders>
class line_at_channel final : public waiting_line {
  void move(bool as_sender) { as_sender ? values_.send(1).value() : void(values_.recv().value()); }
  void hold(const std::function<void()>& meanwhile) override {
    meanwhile();
    for (int i = 0; i < waiters; ++i) move(!AreSenders);
  }
  void pass() override { move(AreSenders); }

  weft::channel<int> values_;
};

class line_at_condition final : public waiting_line {
  void hold(const std::function<void()>& meanwhile) override {
    meanwhile();
    const std::lock_guard guard(lock_);
    ready_ = true;
    changed_.notify_all();
    this_fiber::yield();  // so that they queue again at the mutex
  }
  void pass() override {
    std::unique_lock guard(lock_);
    changed_.wait(guard, [&] { return ready_; });
  }

  weft::mutex lock_;
  weft::condition_variable changed_;
  bool ready_ = false;
};

class line_at_failing_once final : public waiting_line {
  void hold(const std::function<void()>& meanwhile) override {
    EXPECT_THROW(weft::call_once(once_, [&] { meanwhile(), throw std::exception(); }), std::exception);
  }
  void pass() override {
    hold([] {});
  }

  weft::once_flag once_;
};

class line_of_readers final : public waiting_line {
  void hold(const std::function<void()>& meanwhile) override {
    meanwhile();
    link_.far.write_all(std::string(waiters, 'x')).value();
  }
  void pass() override {
    std::array<char, 1> buffer;
    link_.near.read(buffer).value();
  }

  connection link_;
};

class line_of_acceptors final : public waiting_line {
  // It connects without a switch, so that one event covers the whole backlog.
  void hold(const std::function<void()>& meanwhile) override {
    meanwhile();
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    for (int i = 0; i < waiters; ++i) {
      const weft::detail::scoped_fd client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
      ASSERT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    }
  }
  void pass() override { listener_.accept().value(); }

  temporary_folder folder_;
  const std::string path_ = std::string(folder_.path) + "/socket";
  weft::unix_listener listener_ = weft::unix_listener::bind(path_).value();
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
      {"semaphore", make<permit_wait<false>>},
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
      {"wait_interruptibly", make<condition_wait_interruptibly>},
      {"select_acquire", make<permit_wait<true>>},
      {"future", make<future_wait<false>>},
      {"select_future", make<future_wait<true>>},
      {"subscription", make<subscription_wait<false>>},
      {"select_subscription", make<subscription_wait<true>>},
      {"pool", make<pool_acquire>},
      {"rate_limiter", make<rate_limiter_acquire>},
      {"error_group", make<on_runtime<error_group_wait>>, true, true},
      {"parallel_for", make<on_runtime<parallel_for_wait>>, true, true},
      {"offload", make<on_runtime<offload_wait>>, true, true},
      {"select_hangup", make<select_io_wait<0>>},
      {"select_readable", make<select_io_wait<1>>},
      {"select_recv_beside_socket", make<select_io_wait<2>>},
      {"select_acquire_beside_socket", make<select_io_wait<3>>},
      {"pipe_read", make<pipe_read>},
      {"process", make<process_wait>, true, false, 20},
      {"process_run", make<process_run>, true, true, 10},
      {"tls_read", make<tls_read>, true, false, 20},
      {"tls_accept", make<tls_handshake<true>>, true, true, 10},
      {"tls_connect", make<tls_handshake<false>>, true, true, 10},
      {"use_fiber", make<asio_post>, false},
      {"await", make<on_runtime<await_future>>, false},
      {"call_once", make<call_once_wait>, false},
      {"wait_group", make<wait_group_wait>, false},
  };
  return kinds;
}

const std::vector<line_kind>& every_line_kind() {
  static const std::vector<line_kind> kinds{
      line_of<line_at_lock<weft::mutex>>("mutex"),
      line_of<line_at_lock<weft::shared_mutex, writer, writer>>("write_after_write"),
      line_of<line_at_lock<weft::shared_mutex, reader, writer>>("write_after_read"),
      line_of<line_at_lock<weft::shared_mutex, writer, reader>>("read_after_write"),
      line_of<line_at_semaphore<false>>("semaphore"),
      line_of<line_at_semaphore<true>>("select_acquire"),
      line_of<line_at_pool>("pool"),
      line_of<line_at_rate_limiter>("rate_limiter"),
      line_of<line_at_channel<true>>("channel_send"),
      line_of<line_at_channel<false>>("channel_recv"),
      line_of<line_at_condition>("condition_variable"),
      line_of<line_at_failing_once>("call_once"),
      line_of<line_of_readers>("socket_read"),
      line_of<line_of_acceptors>("accept"),
  };
  return kinds;
}
