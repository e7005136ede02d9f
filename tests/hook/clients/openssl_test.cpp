#include <openssl/err.h>
#include <openssl/ssl.h>

#include "tests/hook/scripts.hpp"

namespace {

using tls_context = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;
using tls_session = std::unique_ptr<SSL, void (*)(SSL*)>;

/// Its ciphers need no certificate.
tls_context anonymous_context() {
  tls_context made(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_set_max_proto_version(made.get(), TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(made.get(), "aNULL:@SECLEVEL=0");
  return made;
}

tls_session session_on(const tls_context& context, int fd) {
  tls_session made(SSL_new(context.get()), SSL_free);
  SSL_set_fd(made.get(), fd);
  return made;
}

using openssl = on_workers<1>;

TEST_F(openssl, is_interrupted_mid_call_by_a_deadline) {
  scene s;
  const tls_context context = anonymous_context();
  const tls_session client = session_on(context, s.unix_pair()[0]);
  pool->run([&] {
    const weft::deadline limit(5ms);
    const int status = SSL_connect(client.get());
    EXPECT_EQ(errno, ETIMEDOUT);
    EXPECT_EQ(SSL_get_error(client.get(), status), SSL_ERROR_SYSCALL);
  });
}

TEST_F(openssl, gives_a_healthy_connection_no_error_of_anothers) {
  scene s;
  const tls_context context = anonymous_context();
  const auto healthy = s.unix_pair(), stray = s.unix_pair();
  const tls_session server = session_on(context, healthy[0]), client = session_on(context, healthy[1]);
  fan_out(*pool, 2, [&](int id) { EXPECT_EQ(id == 0 ? SSL_accept(server.get()) : SSL_connect(client.get()), 1); });

  put(stray[1], "GET / HTTP/1.0\r\n\r\n");
  set_time_limit(healthy[0], SO_RCVTIMEO, 20ms);
  pool->run([&] {
    const auto failing = weft::spawn([&] { EXPECT_LT(SSL_accept(session_on(context, stray[0]).get()), 1); });
    ERR_clear_error();
    EXPECT_EQ(SSL_get_error(server.get(), SSL_read(server.get(), s.buffer, 1)), SSL_ERROR_WANT_READ);
  });
}

TEST_F(openssl, keeps_a_fibers_own_errors_whole_across_a_wait) {
  fan_out(*pool, 3, [](int id) {
    EXPECT_EQ(ERR_peek_error(), 0);
    ERR_raise(ERR_LIB_SYS, ENOENT + id);
    ERR_raise_data(ERR_LIB_SSL, SSL_R_BAD_LENGTH, "100%% of %d", id);
    const unsigned long first = ERR_peek_error(), last = ERR_peek_last_error();
    usleep(1000);
    const char *file = nullptr, *data = nullptr;
    EXPECT_EQ(ERR_get_error(), first);
    EXPECT_EQ(ERR_get_error_all(&file, nullptr, nullptr, &data, nullptr), last);
    EXPECT_EQ(file + std::string(": ") + data, __FILE__ ": 100% of " + std::to_string(id));
    EXPECT_EQ(ERR_get_error(), 0);
  });
}

TEST(openssl_errors, follow_a_call_that_is_moved) {
  weft::runtime pool(with_moves());
  pool.run([] {
    const unsigned long found = behind_stuck_fiber([] {
      ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
      return usleep(1000), ERR_get_error();
    });
    EXPECT_EQ(ERR_GET_REASON(found), SSL_R_BAD_LENGTH);
  });
  EXPECT_EQ(pool.stats().moved_calls, 1);
}

}  // namespace
