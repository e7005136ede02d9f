#pragma once

#include <fstream>
#include <weft/tls.hpp>

#include "tests/support/harness.hpp"
#include "tests/support/sockets.hpp"

struct certificate_terms {
  std::string days = "1", subject = "weft";
  const struct certificate* issuer = nullptr;  // null if it signs itself
  std::string extensions = "";
};

/// A certificate for localhost and 127.0.0.1.
struct certificate {
  explicit certificate(const certificate_terms& terms = {}) {
    const std::string extensions = folder.path / "extensions", request = folder.path / "request.pem";
    std::ofstream(extensions) << "subjectAltName=DNS:localhost,IP:127.0.0.1\n" << terms.extensions;
    openssl({"req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
             "/CN=" + terms.subject, "-keyout", key, "-out", request});
    std::vector<std::string> signing{"x509",     "-req",     "-in",      request, "-days",
                                     terms.days, "-extfile", extensions, "-out",  file};
    if (terms.issuer) {
      signing.insert(signing.end(), {"-CA", terms.issuer->file, "-CAkey", terms.issuer->key});
    } else {
      signing.insert(signing.end(), {"-signkey", key});
    }
    openssl(signing);
    if (terms.issuer) std::ofstream(chain) << std::ifstream(file).rdbuf() << std::ifstream(terms.issuer->file).rdbuf();
  }

  static void openssl(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "openssl");
    const weft::process_output done = weft::process::run(arguments).value();
    EXPECT_EQ(done.status.code, 0) << done.err;
  }

  weft::tls_context server() const { return weft::tls_context::server(file, key).value(); }
  weft::tls_context trusting_client() const {
    auto context = weft::tls_context::client();
    context.trust(file).value();
    return context;
  }

  temporary_folder folder;
  const std::string file = folder.path / "certificate.pem", key = folder.path / "key.pem";
  const std::string chain = folder.path / "chain.pem";  // it and its issuer
};

/// Both sides of a handshake over loopback.
struct tls_link {
  tls_link(weft::runtime& pool, const weft::tls_context& serving, const weft::tls_context& asking,
           const std::string& host = "localhost") {
    connection plain;
    auto accepting = pool.spawn([&] { return weft::tls_stream::accept(std::move(plain.far), serving); });
    client = weft::tls_stream::connect(std::move(plain.near), asking, host);
    server = accepting.get();
  }

  weft::result<weft::tls_stream> client, server;
};
