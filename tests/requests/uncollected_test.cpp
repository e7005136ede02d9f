#include "tests/support/harness.hpp"

namespace {

weft::result<void> refused() { return std::errc::connection_refused; }

std::ptrdiff_t lines_in(const std::string& text) { return std::ranges::count(text, '\n'); }

using failing_body = weft::result<void> (*)();

struct way_to_drop {
  const char* name;
  void (*start)(failing_body);
};

const way_to_drop ways_to_drop[] = {
    {"go", [](failing_body body) { weft::go([=] { return body().transform([] { return 1; }); }); }},
    {"go_after", [](failing_body body) { weft::go_after(0s, [=](weft::result<void>) { return body(); }); }},
    {"go_when_readable",
     [](failing_body body) {
       weft::go_when_readable(weft::unix_stream::pair().value().first,
                              [=](weft::unix_stream, weft::result<void>) { return body(); });
     }},
    {"task_group", [](failing_body body) { weft::task_group().go(body); }},
    {"wait_group",
     [](failing_body body) {
       weft::wait_group group;
       group.go(body);
       group.wait();
     }},
    {"dropped_task", [](failing_body body) { static_cast<void>(weft::spawn(body)); }},
    {"detached_task", [](failing_body body) { weft::spawn(body).detach(); }},
    {"dropped_error_group", [](failing_body body) { weft::error_group().go(body); }},
    {"second_failure",
     [](failing_body body) {
       weft::error_group group;
       group.go([=] { return this_fiber::sleep_for(1h), body(); });
       group.go([] { return weft::result<void>(std::errc::io_error); });
       EXPECT_EQ(group.wait().error(), std::errc::io_error);
     }},
    {"call_once", [](failing_body body) {
       weft::once_flag flag;
       weft::call_once(flag, body);
     }}};

struct a_dropped_result : testing::TestWithParam<way_to_drop> {
  static std::string log_of(failing_body body) {
    stderr_capture log;
    weft::runtime({.workers = 2}).run(GetParam().start, body);
    return log.text();
  }
};
INSTANTIATE_TEST_SUITE_P(, a_dropped_result, testing::ValuesIn(ways_to_drop),
                         [](const auto& test) { return test.param.name; });

TEST_P(a_dropped_result, is_logged_unless_it_is_an_interrupt_or_the_end_of_a_stream) {
  EXPECT_THAT(
      log_of(refused),
      testing::MatchesRegex("weft: a [a-z_]+ ended with an error that nobody collected: \"Connection refused\"\n"));
  EXPECT_EQ(log_of([] { return weft::result<void>(); }), "");
  EXPECT_EQ(log_of([] { return weft::result<void>(timed_out); }), "");
  EXPECT_EQ(log_of([] { return weft::result<void>(canceled); }), "");
  EXPECT_EQ(log_of([] { return weft::result<void>(weft::errc::closed); }), "");
}

TEST(a_collected_result, is_not_logged) {
  stderr_capture log;
  EXPECT_FALSE(weft::runtime({.workers = 1}).run(refused));
  EXPECT_EQ(log.text(), "");
}

TEST(dropped_results, are_logged_at_a_bounded_rate_and_the_rest_are_counted) {
  static std::string logged;
  weft::set_log_handler([](std::string_view text) { (logged += text) += '\n'; });
  const auto start = weft::clock::now();
  std::ptrdiff_t dropped = 0;
  weft::runtime({.workers = 1, .spare_workers = 0}).run([&] {
    for (; logged.find(" more since") == std::string::npos; ++dropped) {
      weft::task_group().go(refused);
      if (dropped > 1000) this_fiber::sleep_for(10ms);
    }
  });
  weft::set_log_handler(nullptr);
  EXPECT_LE(lines_in(logged), 10 + (weft::clock::now() - start) / 1s);
  EXPECT_THAT(logged, HasSubstr("(" + std::to_string(dropped - lines_in(logged)) + " more since"));
}

}  // namespace
