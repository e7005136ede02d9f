// Looks up many names at once, so it takes as long as the slowest and not their sum.
#include <getopt.h>

#include <array>
#include <iostream>
#include <vector>
#include <weft/weft.hpp>

#include "support/command_line.hpp"

constexpr const char* usage = R"(usage: lookup [options] NAME...

  -t, --timeout TIME  how long to wait for all of them (default 10s)
  -h, --help

Prints each name with its addresses, or why it has none. WEFT_BLOCKING_THREADS limits how many are asked at once.
)";

int main(int argc, char** argv) try {
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  const std::array<option, 3> known{
      {{"timeout", required_argument, nullptr, 't'}, {"help", no_argument, nullptr, 'h'}}};
  for (int letter = 0; (letter = getopt_long(argc, argv, "t:h", known.data(), nullptr)) != -1;) {
    if (letter == 't') timeout = parse_time("--timeout", optarg);
    if (letter == 'h') return std::cout << usage, 0;
    if (letter == '?') return std::cerr << usage, 2;
  }
  const std::vector<std::string> names(argv + optind, argv + argc);
  if (names.empty()) throw usage_error("expected a name to look up; try --help");

  const weft::deadline limit(timeout);  // the tasks inherit it
  std::vector<weft::task<weft::result<std::vector<weft::address>>>> lookups;
  lookups.reserve(names.size());
  for (const std::string& name : names) lookups.push_back(weft::spawn([&name] { return weft::resolve(name, 0); }));

  int status = 0;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto found = lookups[index].get();
    std::cout << names[index] << ":";
    if (found) {
      for (const weft::address& each : *found) std::cout << " " << each.host();
    } else {
      std::cout << " " << found.error().message();
      status = 1;
    }
    std::cout << "\n";
  }
  return status;
} catch (const std::exception& error) {
  return report_failure("lookup", error);
}
