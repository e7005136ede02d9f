// The recipes of docs/embedding.md, taken from the page itself.
#include <log4cxx/fileappender.h>
#include <log4cxx/logger.h>
#include <log4cxx/patternlayout.h>
#include <poll.h>

#include <boost/log/attributes/value_extraction.hpp>
#include <boost/log/sinks/sync_frontend.hpp>
#include <boost/log/sinks/text_ostream_backend.hpp>
#include <boost/log/sources/logger.hpp>
#include <boost/log/sources/record_ostream.hpp>
#include <fstream>

#include "logger_recipes.hpp"
#include "tests/support/harness.hpp"

namespace {

struct logger_recipe : on_any_workers {
  static constexpr int fibers = 200, rounds = 5;

  /// Each fiber logs its id after every kind of wait. Before and after its request, it logs an empty message.
  template <class Scope>
  void serve_requests(const std::function<void(const std::string&)>& log) {
    weft::mutex turn;
    std::mutex thread_lock;
    const std::function<void()> waits[] = {[] { this_fiber::yield(); },
                                           [] { this_fiber::sleep_for(100us).value(); },
                                           [&] { holding(turn), this_fiber::yield(); },
                                           [] { weft::blocking([] {}); },
                                           [&] { weft::spawn([&] { log(""); }).get(); },
                                           [] { usleep(100); },
                                           [] { poll(nullptr, 0, 1); },
                                           [&] { holding(thread_lock), usleep(10); }};
    fan_out(*pool, fibers, [&](int number) {
      log("");
      {
        const std::string id = "r" + std::to_string(number);
        const Scope request(id);
        for (int round = 0; round < rounds; ++round)
          for (const auto& wait : waits) wait(), log(id), ++lines_with_id;
      }
      log("");
    });
  }

  /// A line is the id that the logger found, a colon and the message.
  void expect_each_line_to_have_its_own_id() const {
    std::ifstream lines(file);
    int with_id = 0, wrong = 0;
    for (std::string found, message; std::getline(lines, found, ':') && std::getline(lines, message);)
      with_id += !found.empty(), wrong += found != message;
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(with_id, lines_with_id);
  }

  const temporary_folder folder;
  const std::string file = folder.path / "log";
  std::atomic<int> lines_with_id = 0;
};
INSTANTIATE_TEST_SUITE_P(, logger_recipe, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(logger_recipe, makes_the_mdc_of_log4cxx_follow_a_fiber) {
  const log4cxx::LoggerPtr logger = log4cxx::Logger::getRootLogger();
  const auto layout = std::make_shared<log4cxx::PatternLayout>("%X{request}:%m%n");
  logger->addAppender(std::make_shared<log4cxx::FileAppender>(layout, file));
  serve_requests<page_embedding::request_in_log4cxx>([&](const std::string& text) { LOG4CXX_INFO(logger, text); });
  logger->removeAllAppenders();
  expect_each_line_to_have_its_own_id();
}

TEST_P(logger_recipe, makes_a_thread_attribute_of_boost_log_follow_a_fiber) {
  namespace logging = boost::log;
  {
    const auto sink = boost::make_shared<logging::sinks::synchronous_sink<logging::sinks::text_ostream_backend>>();
    sink->locked_backend()->add_stream(boost::make_shared<std::ofstream>(file));
    sink->set_formatter([](const logging::record_view& record, logging::formatting_ostream& line) {
      line << logging::extract_or_default<std::string>("Request", record, std::string()) << ':'
           << logging::extract_or_default<std::string>("Message", record, std::string());
    });
    logging::core::get()->add_sink(sink);
  }
  logging::sources::logger_mt logger;
  serve_requests<page_embedding::request_in_boost_log>([&](const std::string& text) { BOOST_LOG(logger) << text; });
  logging::core::get()->remove_all_sinks();
  expect_each_line_to_have_its_own_id();
}

}  // namespace
