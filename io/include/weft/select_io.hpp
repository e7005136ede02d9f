// The cases of select that wait for the kernel.
//
//   weft::select(weft::on_recv(jobs, send_job), weft::on_hangup(client), weft::on_signal(stop));
//
// If the descriptor or the set is closed, the select fails with std::errc::bad_file_descriptor.
#pragma once

#include <concepts>
#include <utility>
#include <weft/detail/descriptor_interest.hpp>
#include <weft/detail/socket.hpp>
#include <weft/select.hpp>
#include <weft/signal_set.hpp>

namespace weft {
namespace detail {

template <class Source>
concept selectable = std::same_as<Source, int> || requires(const Source& source) { read_interest(source); };

template <class Source, class Handler>
auto descriptor_case(const Source& source, descriptor_interest::wish wanted, Handler handler) {
  descriptor_interest interest;
  if constexpr (std::same_as<Source, int>) {
    interest.fd = source;
  } else {
    interest = read_interest(source);
  }
  interest.wanted = wanted;
  interest.is_ready = interest.is_ready && wanted == descriptor_interest::wish::read;
  return signal_argument<descriptor_interest, Handler>{interest, std::move(handler)};
}

template <class Handler>
struct os_signal_argument : single_case {
  static constexpr bool has_descriptor = true;

  void aim(select_case* cases) { aim_at(*cases, interest); }
  void finish(std::size_t /*position*/, transfer_state /*state*/) { call_handler(handler, interest.taken); }

  signal_interest interest;
  Handler handler;
};

}  // namespace detail

/// Ready when a read wouldn't wait: for data, a connection, the end or an error. It consumes nothing. It takes any of
/// weft's sockets and streams, a descriptor, or a buffered_reader, which is ready too while it has read ahead. A stream
/// of your own under that reader needs an `int native_handle()`.
template <detail::selectable Source, class Handler = detail::no_handler>
[[nodiscard]] auto on_readable(const Source& source, Handler handler = {}) {
  return detail::descriptor_case(source, detail::descriptor_interest::wish::read, std::move(handler));
}

/// Ready when a write would take some bytes or fail.
template <detail::selectable Source, class Handler = detail::no_handler>
[[nodiscard]] auto on_writable(const Source& source, Handler handler = {}) {
  return detail::descriptor_case(source, detail::descriptor_interest::wish::write, std::move(handler));
}

/// Ready once the peer has closed, shut down its side or reset, even behind data that hasn't been read. A TCP peer's
/// end travels behind its data, so it can't arrive while that fills the receive buffer.
template <detail::selectable Source, class Handler = detail::no_handler>
[[nodiscard]] auto on_hangup(const Source& source, Handler handler = {}) {
  return detail::descriptor_case(source, detail::descriptor_interest::wish::hang_up, std::move(handler));
}

/// Takes the next signal only if it is chosen, and calls `handler(int)`.
template <class Handler = detail::no_handler>
[[nodiscard]] auto on_signal(signal_set& signals, Handler handler = {}) {
  return detail::os_signal_argument<Handler>{{}, detail::signal_interest(signals), std::move(handler)};
}

}  // namespace weft
