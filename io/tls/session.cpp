#include "io/tls/session.hpp"

#include <openssl/err.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <weft/this_fiber.hpp>

#include "io/src/retry_delay.hpp"
#include "io/tls/errors.hpp"

namespace weft::detail {
namespace {

// Counts in the parent as well as in the child, from the first call on.
unsigned forks_so_far() noexcept {
  static atomic<unsigned> count{0};
  [[maybe_unused]] static const int once = pthread_atfork([] { count.fetch_add(1, relaxed); }, nullptr, nullptr);
  return count.load(relaxed);
}

}  // namespace

tls_session::tls_session(tcp_stream connection, std::shared_ptr<tls_settings> settings)
    : settings_(std::move(settings)),
      ssl_(SSL_new(settings_->context.get()), SSL_free),
      socket_(std::move(connection)),
      forks_before_(forks_so_far()) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(handle(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (!SSL_get_rbio(handle()) || !SSL_get_wbio(handle())) throw std::bad_alloc();
}

result<void> tls_session::pass_on_output() {
  BIO* const output = SSL_get_wbio(handle());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(output, &bytes);
  if (size <= 0) return {};
  const result<void> kept = line_.write(std::string_view(bytes, static_cast<std::size_t>(size))).error();
  static_cast<void>(BIO_reset(output));
  return kept;
}

// Gives errc::would_block if OpenSSL needs more input. `call` returns what its function does.
result<void> tls_session::attempt(auto call) {
  if (!health_) return health_;
  ERR_clear_error();
  const int verdict = SSL_get_error(handle(), call());
  if (verdict == SSL_ERROR_WANT_READ) return errc::would_block;
  if (verdict == SSL_ERROR_ZERO_RETURN) return errc::closed;
  if (verdict != SSL_ERROR_NONE) health_ = take_error_of(*handle());
  return health_;
}

result<void> tls_session::receive_more() {
  std::array<char, SSL3_RT_MAX_PACKET_SIZE> bytes;
  const result<std::size_t> count = line_.read(bytes);
  // close() may have discarded what came before these bytes.
  if (is_closing_.load(seq_cst)) return std::errc::bad_file_descriptor;
  was_reset_ = was_reset_ || count.error() == std::errc::connection_reset;
  if (!count && count.error() != errc::closed) return count.error();
  if (!count) return was_reset_ ? std::make_error_code(std::errc::connection_reset) : errc::truncated;
  if (BIO_write(SSL_get_rbio(handle()), bytes.data(), static_cast<int>(*count)) <= 0)
    health_ = std::errc::not_enough_memory;
  return health_;
}

result<void> tls_session::as_reader(auto call) {
  result<void> outcome;
  const result<void> entered = line_.reading([&] {
    do {
      outcome = attempt(call);
      // What has come can still be read if the answer can't be sent.
      static_cast<void>(pass_on_output());
    } while (outcome.error() == errc::would_block && (outcome = receive_more()));
    const bool has_ended = !health_ || (SSL_get_shutdown(handle()) & SSL_RECEIVED_SHUTDOWN) != 0;
    has_read_ahead_.store(has_ended || SSL_pending(handle()) > 0 || BIO_ctrl_pending(SSL_get_rbio(handle())) > 0,
                          relaxed);
  });
  return entered ? outcome : entered;
}

result<void> tls_session::as_writer(auto call) {
  for (;;) {
    result<void> outcome;
    const result<void> sent = line_.writing([&] {
      const bool is_in_mid_message = health_ && SSL_in_init(handle()) && SSL_want_read(handle());
      outcome = is_in_mid_message ? errc::would_block : attempt(call);
      if (const result<void> kept = pass_on_output(); outcome) outcome = kept;
    });
    if (outcome.error() != errc::would_block) return outcome ? sent : outcome;
    // OpenSSL writes nothing while it has only a part of a message such as a new ticket. A reader may be waiting for
    // the rest already, and then keeps its turn.
    {
      const deadline brief(std::chrono::milliseconds(1));
      outcome = as_reader([this] { return SSL_do_handshake(handle()); });
    }
    if (!outcome && outcome.error() != std::errc::timed_out) return outcome;
    if (const result<void> may_go_on = this_fiber::checkpoint(); !may_go_on) return may_go_on;
  }
}

result<void> tls_session::shake_hands() {
  return as_reader([this] { return SSL_do_handshake(handle()); }).and_then([this] { return flush(); });
}

result<std::size_t> tls_session::read(mutable_buffer into) {
  std::size_t count = 0;
  const result<void> outcome =
      as_reader([&] { return into.empty() ? 1 : SSL_read_ex(handle(), into.data(), into.size(), &count); });
  return outcome.transform([&] { return count; });
}

result<std::size_t> tls_session::write(const_buffer from) {
  // A writer keeps the reader out while it encrypts.
  constexpr std::size_t most_at_once = 64 << 10;
  std::size_t count = 0;
  bool has_shut_down = false;
  const result<void> outcome = as_writer([&] {
    has_shut_down = (SSL_get_shutdown(handle()) & SSL_SENT_SHUTDOWN) != 0;
    return from.empty() || has_shut_down
               ? 1
               : SSL_write_ex(handle(), from.data(), std::min(from.size(), most_at_once), &count);
  });
  if (has_shut_down) return std::errc::broken_pipe;
  if (outcome || (count > 0 && !this_fiber::checkpoint())) return count;
  return failure{outcome};
}

result<void> tls_session::update_keys() {
  result<void> allowed;
  const result<void> outcome = as_writer([&] {
    if (SSL_version(handle()) < TLS1_3_VERSION) allowed = std::errc::operation_not_supported;
    if (SSL_get_shutdown(handle()) & SSL_SENT_SHUTDOWN) allowed = std::errc::broken_pipe;
    return !allowed ? 1 : SSL_key_update(handle(), SSL_KEY_UPDATE_REQUESTED) == 1 ? SSL_do_handshake(handle()) : -1;
  });
  return outcome ? allowed : outcome;
}

result<void> tls_session::shutdown_write() {
  // A second SSL_shutdown would read. Zero from the first only says that the peer hasn't answered yet.
  auto notify = [this] {
    return SSL_get_shutdown(handle()) & SSL_SENT_SHUTDOWN || SSL_shutdown(handle()) >= 0 ? 1 : -1;
  };
  if (!has_shut_socket_down_.load(relaxed)) {
    const result<void> ended = as_writer(notify).and_then([this] { return line_.shutdown_write(); });
    if (!ended) return ended;
    has_shut_socket_down_.store(true, relaxed);
  }
  return await_delivery();
}

// poll(2) has no event for an acknowledgement, so it asks between reads. Most peers end the wait by answering or
// closing.
result<void> tls_session::await_delivery() {
  for (retry_delay delay(std::chrono::seconds(1));;) {
    const result<send_queue> queue = send_queue_of(socket_);
    if (!queue || queue->unacknowledged == 0) return queue.error();
    const deadline brief(delay.next());
    const std::error_code error = as_reader([this] {
                                    char first = 0;
                                    return SSL_peek(handle(), &first, 1);
                                  }).error();
    // After data, the caller has to read to the end, and the peer may be waiting for that. After the end, no more
    // comes.
    if (!error || error == errc::closed || error == errc::truncated) return {};
    // A peer that has read all that it wants may close before it acknowledges, so only unsent bytes are surely lost.
    if (error == std::errc::connection_reset && send_queue_of(socket_).value_or(*queue).unsent == 0) return {};
    if (error != std::errc::timed_out || !brief.expired()) return error;
  }
}

void tls_session::close() noexcept {
  constexpr std::size_t most_discarded = 64 << 10;
  // After a fork, the input may be for another process that has the socket.
  if (!is_closing_.exchange(true, seq_cst) && forks_so_far() == forks_before_) discard_input(socket_, most_discarded);
  socket_.close();
}

}  // namespace weft::detail
