// The values of the examples' options. Each function throws usage_error with the option, its value and what it takes.
#pragma once

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <chrono>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

struct usage_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Gives the exit status.
inline int report_failure(const char* program, const std::exception& error) {
  std::cerr << program << ": " << error.what() << '\n';
  return dynamic_cast<const usage_error*>(&error) ? 2 : 1;
}

inline std::size_t parse_count(const std::string& option, const std::string& value, std::size_t most) {
  const std::string text = boost::trim_copy(value);
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most)
    throw usage_error(option + " is \"" + value + "\": expected a whole number from 1 to " + std::to_string(most));
  return count;
}

/// A bare number is seconds.
inline std::chrono::milliseconds parse_time(const std::string& option, const std::string& value) {
  const std::map<std::string, double> units{{"ms", 1},  {"", 1e3},    {"s", 1e3},  {"sec", 1e3},
                                            {"m", 6e4}, {"min", 6e4}, {"h", 3.6e6}};
  const std::string text = boost::to_lower_copy(boost::trim_copy(value));
  double number = 0;
  const char* end = text.data() + text.size();
  const auto unit = units.find(boost::trim_copy(std::string(std::from_chars(text.data(), end, number).ptr, end)));
  const std::chrono::duration<double, std::milli> span(unit == units.end() ? 0 : number * unit->second);
  if (!(span.count() >= 1) || span > std::chrono::days(365))
    throw usage_error(option + " is \"" + value + "\": expected a time from 1ms to a year, such as 500ms, 10s or 2m");
  return std::chrono::round<std::chrono::milliseconds>(span);
}
