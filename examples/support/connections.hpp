#pragma once

#include <exception>
#include <iostream>
#include <stop_token>
#include <string>
#include <utility>
#include <weft/weft.hpp>

/// A server's connections. An active one has a fiber, and a quiet one only a few hundred bytes.
class connections {
 public:
  connections() {
    active_.on_exception(log);
    quiet_.on_exception(log);
  }
  connections(const connections&) = delete;
  connections& operator=(const connections&) = delete;
  /// Cuts those that are left.
  ~connections() {
    active_.cancel();
    ask_to_finish();
    const weft::shield patient;
    static_cast<void>(join());
  }

  void start(auto serve) { active_.go(std::move(serve)); }
  /// Calls `serve(connection)` on a new fiber when the client speaks or the server drains. At `limit` it closes the
  /// connection instead. Not for a fiber that has seen draining().
  void set_aside(weft::tcp_stream connection, weft::clock::time_point limit, auto serve) {
    quiet_.go_when_readable(std::move(connection), limit,
                            [this, then = std::move(serve)](weft::tcp_stream woken, weft::result<void> why) mutable {
                              if (why.error() != std::errc::timed_out) active_.go(std::move(then), std::move(woken));
                            });
  }

  std::stop_token draining() const { return draining_.get_token(); }
  void ask_to_finish() {
    draining_.request_stop();
    quiet_.cancel();
  }
  /// For after that.
  weft::result<void> join() {
    // A fiber that hasn't seen the request yet may still set its connection aside, and that comes back as a new fiber.
    weft::result<void> ended = active_.join();
    if (ended) ended = quiet_.join();
    return ended ? active_.join() : ended;
  }

 private:
  static void log(const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      std::cerr << "a connection failed: " + std::string(error.what()) + "\n";
    }
  }

  std::stop_source draining_;
  weft::task_group active_, quiet_;
};
