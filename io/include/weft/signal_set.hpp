// Signals as something to wait for.
//
//   weft::signal_set stop({SIGINT, SIGTERM});
//   if (stop.wait()) clients.cancel();
#pragma once

#include <csignal>
#include <initializer_list>
#include <memory>
#include <weft/detail/descriptor_interest.hpp>
#include <weft/result.hpp>

namespace weft {

class signal_set;

namespace detail {

struct signal_subscription;

/// For on_signal.
struct signal_interest : descriptor_interest {
  explicit signal_interest(const signal_set& signals) noexcept;

  std::shared_ptr<signal_subscription> source;
  int taken = 0;
};

}  // namespace detail

/// It catches its signals from the moment that it is made, whatever threads exist by then, and keeps each until it is
/// waited for. One that comes again meanwhile counts once. Every set that names a signal gets it, and when the last is
/// gone the signal's earlier disposition is back. A signal that all threads block never arrives.
class signal_set {
 public:
  /// Throws std::invalid_argument for what is no signal, can't be caught or reports a fault, and std::system_error if
  /// it can't have the two descriptors that it needs.
  explicit signal_set(std::initializer_list<int> signals);
  /// Takes over the signals.
  signal_set(signal_set&&) noexcept = default;
  /// Gives back those that it had.
  signal_set& operator=(signal_set&& other) noexcept;
  ~signal_set() { close(); }

  /// The next signal, in the order of arrival. With several waiters, one of them gets it.
  [[nodiscard]] result<int> wait() noexcept;
  /// Gives the signals back early, and fails the waiters with std::errc::bad_file_descriptor.
  void close() noexcept;

 private:
  friend struct detail::signal_interest;

  std::shared_ptr<detail::signal_subscription> subscription_;
};

}  // namespace weft
