// weft's own sockets, and libc's through the hook.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "tests/stress/scene.hpp"

namespace {

using piece = std::array<unsigned char, 4096>;

unsigned char byte_at(long position) { return static_cast<unsigned char>(position % 251); }

/// `write(bytes)` returns how many it took.
void send_pattern(stage& own, long size, auto write) {
  piece bytes;
  for (long sent = 0; sent < size; own.loiter()) {
    const long count = std::min<long>(size - sent, 1 + own.random.below(bytes.size()));
    for (long index = 0; index < count; ++index) bytes[index] = byte_at(sent + index);
    sent += write(std::span(bytes).first(count));
  }
}

/// `read(bytes)` returns how many it gave, and zero at the end.
void expect_pattern(stage& own, long size, auto read) {
  piece bytes;
  long received = 0;
  while (const long count = read(std::span(bytes).first(1 + own.random.below(bytes.size())))) {
    for (long index = 0; index < count; ++index) require(bytes[index] == byte_at(received++), "a byte was changed");
    own.loiter();
  }
  require(received == size, "a stream lost bytes");
}

// Each end is read by one party and written by another.
void exchange_both_ways(stage& here, auto& ends) {
  const long size = here.random.below(60'000);
  here.play(4, [&](stage& own, int index) {
    auto& end = ends[index % 2];
    if (index < 2)
      return expect_pattern(own, size, [&](auto into) {
        const auto count = own.despite_timeouts([&] { return end.read(into); });
        return count.error() == weft::errc::closed ? 0 : count.value();
      });
    send_pattern(own, size, [&](auto from) { return own.despite_timeouts([&] { return end.write(from); }).value(); });
    end.shutdown_write().value();
  });
}

void tcp(stage& here) {
  auto listener = insist([] { return weft::tcp_listener::bind("127.0.0.1:0").value(); });
  std::array<weft::tcp_stream, 2> ends;
  const weft::channel<weft::address> clients = insist([] { return weft::channel<weft::address>(); });
  here.play(2, [&](stage& own, int index) {
    if (index == 0) {
      ends[0] = insist([&] { return weft::tcp_stream::connect(listener.local_address()).value(); });
      return clients.send(ends[0].local_address()).value();
    }
    // A connect that failed part-way leaves a dead connection in the backlog.
    ends[1] = own.despite_timeouts([&] { return listener.accept(); }).value();
    for (const weft::address client = clients.recv().value(); ends[1].peer_address() != client;)
      ends[1] = own.despite_timeouts([&] { return listener.accept(); }).value();
  });
  exchange_both_ways(here, ends);
}

std::array<weft::unix_stream, 2> narrow_pair() {
  auto [near, far] = insist([] { return weft::unix_stream::pair().value(); });
  near.set_send_buffer_size(4096).value();
  return {std::move(near), std::move(far)};
}

void unix_pair(stage& here) {
  std::array ends = narrow_pair();
  exchange_both_ways(here, ends);
}

// Other scenes take the number as soon as it is free, so a read that came too late would get their bytes.
void close_against_read(stage& here) {
  std::array ends = narrow_pair();
  here.play(3, [&](stage& own, int index) {
    own.loiter();
    if (index == 0) return ends[0].close();
    piece bytes;
    require(own.despite_timeouts([&] { return ends[0].read(bytes); }).error() == std::errc::bad_file_descriptor,
            "a read outlived a close");
  });
}

// Between two requests, the server has no stack.
void answer_later(weft::task_group& group, weft::unix_stream& end, std::chrono::nanoseconds limit) {
  auto answer = [&group, limit](weft::unix_stream woken, weft::result<void> why) {
    if (std::array<char, 1> byte; why) {
      if (!woken.read(byte)) return;
      woken.write_all(byte).value();
    }
    answer_later(group, woken, limit);
  };
  // A spawn that throws has closed the socket, and the client then sees the end.
  try {
    group.go_when_readable(std::move(end), limit, answer);
  } catch (const std::bad_alloc&) {
    return;
  }
}

void quiet_connections(stage& here) {
  weft::task_group group = insist([&] { return weft::task_group(here.home); });
  here.play(stage::most_parties, [&](stage& own, int) {
    std::array ends = narrow_pair();
    answer_later(group, ends[1], own.random.one_in(2) ? own.moment() + 100us : 1h);
    for (char mark = 0; mark < 30; ++mark, own.loiter()) {
      std::array<char, 1> byte{mark};
      if (!ends[0].write_all(byte) || !own.despite_timeouts([&] { return ends[0].read(byte); })) break;
      require(byte[0] == mark, "an answer went astray");
    }
  });
  group.wait();
}

long hooked(stage& own, auto call) {
  auto attempt = [&]() -> weft::result<long> {
    const long outcome = call();
    return outcome >= 0 ? weft::result<long>(outcome) : std::errc{errno};
  };
  return own.despite_timeouts(attempt).value();
}

void blocking_descriptors(stage& here) {
  std::array<int, 2> ends{};
  require((here.random.one_in(2) ? pipe(ends.data()) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data())) == 0, "pipe");
  const long size = here.random.below(150'000);
  here.play(2, [&](stage& own, int index) {
    const int fd = ends[index];
    if (index == 0) {
      expect_pattern(own, size, [&](auto into) {
        pollfd readable{fd, POLLIN, 0};
        if (own.random.one_in(4)) require(hooked(own, [&] { return poll(&readable, 1, -1); }) == 1, "poll gave up");
        if (own.random.one_in(16)) usleep(own.random.below(100));
        return hooked(own, [&] { return read(fd, into.data(), into.size()); });
      });
    } else {
      send_pattern(own, size,
                   [&](auto from) { return hooked(own, [&] { return write(fd, from.data(), from.size()); }); });
    }
    close(fd);
  });
}

}  // namespace

std::span<const scene> io_scenes() {
  static constexpr scene all[] = {{"tcp", tcp},
                                  {"unix pair", unix_pair},
                                  {"close against read", close_against_read},
                                  {"quiet connections", quiet_connections},
                                  {"blocking descriptors", blocking_descriptors}};
  return all;
}
