#include "runtime/src/base/parse_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <string>

namespace weft::detail {
namespace {

// glibc has these names only from 2.32.
constexpr spelling signal_names[] = {{"hup", SIGHUP},   {"int", SIGINT},       {"quit", SIGQUIT}, {"ill", SIGILL},
                                     {"trap", SIGTRAP}, {"abrt", SIGABRT},     {"bus", SIGBUS},   {"fpe", SIGFPE},
                                     {"kill", SIGKILL}, {"usr1", SIGUSR1},     {"segv", SIGSEGV}, {"usr2", SIGUSR2},
                                     {"pipe", SIGPIPE}, {"alrm", SIGALRM},     {"term", SIGTERM}, {"stkflt", SIGSTKFLT},
                                     {"chld", SIGCHLD}, {"cont", SIGCONT},     {"stop", SIGSTOP}, {"tstp", SIGTSTP},
                                     {"ttin", SIGTTIN}, {"ttou", SIGTTOU},     {"urg", SIGURG},   {"xcpu", SIGXCPU},
                                     {"xfsz", SIGXFSZ}, {"vtalrm", SIGVTALRM}, {"prof", SIGPROF}, {"winch", SIGWINCH},
                                     {"poll", SIGPOLL}, {"io", SIGIO},         {"pwr", SIGPWR},   {"sys", SIGSYS}};

}  // namespace

std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view white_space = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

std::optional<std::uint64_t> parse_word(std::string_view text, std::span<const spelling> words) {
  for (const spelling& known : words)
    if (std::ranges::equal(trim(text), known.word, {}, ascii_lower)) return known.value;
  return std::nullopt;
}

std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const spelling> units) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc{} || std::signbit(number)) return std::nullopt;
  if (number == 0 && rest == text.end()) return 0;
  const std::optional<std::uint64_t> unit = parse_word({rest, text.end()}, units);
  if (!unit) return std::nullopt;

  constexpr double largest = 1e15;  // below it a double is exact
  constexpr double rounding_error = 1e-6;
  const double total = number * static_cast<double>(*unit);
  if (!(total <= largest)) return std::nullopt;
  if (*unit == 1 && std::abs(total - std::round(total)) > rounding_error) return std::nullopt;
  return static_cast<std::uint64_t>(std::round(total));
}

std::optional<std::uint64_t> parse_signal(std::string_view text, std::span<const spelling> words) {
  auto same = [](std::string_view one, std::string_view other) {
    return std::ranges::equal(one, other, {}, ascii_lower, ascii_lower);
  };
  auto counted = [](const char* from, int steps) {
    return from + (steps == 0 ? "" : (steps > 0 ? "+" : "") + std::to_string(steps));
  };
  std::string_view name = trim(text);
  if (same(name.substr(0, 3), "sig")) name.remove_prefix(3);
  if (const auto named = parse_word(name, signal_names)) return named;
  for (int number = 0; number < NSIG; ++number) {
    const bool is_real_time = number >= SIGRTMIN && (same(name, counted("rtmin", number - SIGRTMIN)) ||
                                                     same(name, counted("rtmax", number - SIGRTMAX)));
    if (is_real_time || name == std::to_string(number)) return number;
  }
  return parse_word(text, words);
}

}  // namespace weft::detail
