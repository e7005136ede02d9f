// A fiber reads from a socket while bytes arrive, a worker reports the events, and another thread may close it. The
// reader must miss no byte and no close. The number must be closed once, and after every call on it.
#include "tests/model/parties.hpp"
// The source under test.
#include "io/src/socket_call.hpp"
#include "runtime/src/poll/descriptor.cpp"
#include "runtime/src/poll/registrations.cpp"

namespace weft::detail {
namespace {

constexpr int number = 5, bytes_sent = 2;
rl::var<bool>* number_is_open;

struct reading : parties<4> {
  descriptor entry;
  descriptor_key key = 0;
  rl::var<bool> is_open{true};
  const bool is_closed_early = rl::rand(2) == 0;
  bool has_ended = false;

  void before() override {
    sparse_table<descriptor>::only = &entry;
    number_is_open = &is_open;
    make_fiber(0);
  }

  result<std::size_t> read() {
    return call_until_ready(key, {direction::in, "read", 100}, [&](int) -> long {
      RL_ASSERT(is_open(RL_INFO));
      const int count = std::exchange(host.events().unread, 0);
      return count > 0 ? count : -EAGAIN;
    });
  }

  // Against a close it wants more than will ever come.
  void read_all() {
    result<std::size_t> got = 0;
    for (std::size_t total = 0; got && (is_closed_early || total < bytes_sent); total += got.value_or(0)) got = read();
    RL_ASSERT(is_closed_early ? got.error() == std::errc::bad_file_descriptor : got.has_value());
    entry.close(key);
    has_ended = true;
    host.events().has_event.ring();
  }

  void report_events() {
    for (std::size_t next = 0; host.events().has_event.await() && !has_ended; ++next) {
      wakeups woken;
      descriptor::report(host.events().events.at(next), EPOLLIN, woken);
    }
  }

  doorbell is_adopted;

  void thread(unsigned self) override {
    if (self == 0) {
      key = *descriptor::adopt(number);
      is_adopted.ring();
      return read_all();
    }
    if (self == 1) return report_events();
    if (self == 2) {
      for (int count = 0; count < bytes_sent; ++count) loiter(30), host.events().receive_byte();
    } else if (is_closed_early) {
      is_adopted.await();
      loiter(60);
      entry.close(key);
    }
  }

  void after() override { RL_ASSERT(!is_open(RL_INFO)); }
};

}  // namespace

void close_descriptor(int /*fd*/) {
  RL_ASSERT((*number_is_open)(RL_INFO));
  (*number_is_open)(RL_INFO) = false;
}

result<void> await_any(std::span<const watched_descriptor>, const watch_terms&) noexcept {
  misuse("only a plain thread polls for itself");
}

}  // namespace weft::detail

int main() { return weft::detail::check<weft::detail::reading>(100'000); }
