#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <vector>

namespace weft::detail {

/// What the copies of a tls_context share with its streams.
struct tls_settings {
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context{nullptr, SSL_CTX_free};
  std::vector<unsigned char> protocols;  // each after a byte with its length
};

}  // namespace weft::detail
