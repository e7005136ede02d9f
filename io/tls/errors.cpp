#include "io/tls/errors.hpp"

#include <openssl/err.h>

#include <weft/tls.hpp>

#include "runtime/src/base/everlasting.hpp"

namespace weft {
namespace detail {
namespace {

class tls_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.tls"; }

  std::string message(int code) const override {
    switch (static_cast<tls_errc>(code)) {
      case tls_errc::wrong_name:
        return "the certificate is for another host name";
      case tls_errc::expired_certificate:
        return "the certificate has expired, or isn't valid yet";
      case tls_errc::untrusted_certificate:
        return "the certificate is untrusted: no known authority has signed it";
      case tls_errc::not_tls:
        return "the peer doesn't speak TLS, and may have sent plain text";
      case tls_errc::missing_certificate_file:
        return "the certificate file doesn't exist";
      case tls_errc::missing_key_file:
        return "the key file doesn't exist";
      case tls_errc::bad_certificate_file:
        return "the certificate file can't be read, or has no usable certificate in PEM";
      case tls_errc::bad_key_file:
        return "the key file can't be read, or has no private key in PEM without a passphrase";
      case tls_errc::key_mismatch:
        return "the key is not the certificate's";
    }
    return "unknown TLS error";
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    const auto cause = static_cast<tls_errc>(code);
    if (cause != tls_errc::missing_certificate_file && cause != tls_errc::missing_key_file) return {code, *this};
    return std::errc::no_such_file_or_directory;
  }
};

class openssl_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "openssl"; }
  std::string message(int code) const override {
    const char* reason = ERR_reason_error_string(static_cast<unsigned long>(code));
    return reason ? reason : "OpenSSL's error " + std::to_string(code);
  }
};

class verification_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "openssl.x509"; }
  std::string message(int code) const override { return X509_verify_cert_error_string(code); }
};

std::error_code cause_of_refusal(long verdict) noexcept {
  switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return tls_errc::wrong_name;
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return tls_errc::expired_certificate;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_CERT_UNTRUSTED:
    case X509_V_ERR_CERT_REJECTED:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
    case X509_V_ERR_SIGNATURE_ALGORITHM_MISMATCH:
    case X509_V_ERR_INVALID_CA:
      return tls_errc::untrusted_certificate;
    default:
      return {static_cast<int>(verdict), everlasting<verification_category>()};
  }
}

}  // namespace

std::error_code take_openssl_error() noexcept {
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (first == 0) return std::make_error_code(std::errc::protocol_error);
  if (ERR_SYSTEM_ERROR(first)) return {ERR_GET_REASON(first), std::generic_category()};
  return {static_cast<int>(first), everlasting<openssl_category>()};
}

std::error_code take_error_of(const SSL& connection) noexcept {
  const unsigned long first = ERR_peek_error(), last = ERR_peek_last_error();
  const std::error_code own = take_openssl_error();
  // Before a refusal come the errors of whatever was tried, such as the padding of a signature.
  const bool is_refusal = ERR_GET_LIB(last) == ERR_LIB_SSL && ERR_GET_REASON(last) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  if (const long verdict = SSL_get_verify_result(&connection); is_refusal && verdict != X509_V_OK)
    return cause_of_refusal(verdict);
  if (ERR_GET_LIB(first) != ERR_LIB_SSL) return own;
  switch (ERR_GET_REASON(first)) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_HTTP_REQUEST:
    case SSL_R_HTTPS_PROXY_REQUEST:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
    case SSL_R_UNKNOWN_PROTOCOL:
      return tls_errc::not_tls;
    default:
      return own;
  }
}

}  // namespace detail

std::error_code make_error_code(tls_errc code) noexcept {
  return {static_cast<int>(code), detail::everlasting<detail::tls_category>()};
}

}  // namespace weft
