#pragma once

#include <openssl/ssl.h>

#include <system_error>

namespace weft::detail {

/// OpenSSL keeps its errors for each thread, so these are called before the fiber next waits. They empty its queue.
std::error_code take_openssl_error() noexcept;
/// For a call on a connection that has failed.
std::error_code take_error_of(const SSL& connection) noexcept;

}  // namespace weft::detail
