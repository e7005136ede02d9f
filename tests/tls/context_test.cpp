#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "tests/tls/certificates.hpp"

namespace {

struct tls_settings : on_workers<2> {
  static constexpr const char* authority = "basicConstraints=CA:TRUE\n";

  std::error_code refusal(const weft::tls_context& serving, const weft::tls_context& asking) {
    return tls_link(*pool, serving, asking).client.error();
  }
};

TEST(tls_context, raises_the_systems_lowest_version_and_never_lowers_it) {
  // OpenSSL reads its configuration once, so each is tried in a process that starts afresh.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto exit_with_lowest = [](const char* configured) {
    int lowest = 0;
    {
      const temporary_folder folder;
      const std::string file = folder.path / "openssl.cnf";
      std::ofstream(file) << "openssl_conf=top\n[top]\nssl_conf=ssl\n[ssl]\nsystem_default=own\n[own]\nMinProtocol="
                          << configured << "\n";
      setenv("OPENSSL_CONF", file.c_str(), 1);
      lowest = static_cast<int>(SSL_CTX_get_min_proto_version(weft::tls_context::client().native_handle()));
    }
    _exit(lowest - TLS1_VERSION);
  };
  EXPECT_EXIT(exit_with_lowest("TLSv1"), testing::ExitedWithCode(2), "");
  EXPECT_EXIT(exit_with_lowest("TLSv1.3"), testing::ExitedWithCode(3), "");
}

TEST_F(tls_settings, keep_the_contexts_rules_for_names) {
  const certificate valid;
  const weft::tls_context asking = valid.trusting_client();
  X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(asking.native_handle()), X509_CHECK_FLAG_NO_WILDCARDS);
  const tls_link link(*pool, valid.server(), asking);
  EXPECT_TRUE(X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(link.client->native_handle())) &
              X509_CHECK_FLAG_NO_WILDCARDS);
}

TEST_F(tls_settings, trust_any_link_of_a_chain_and_nothing_beside_it) {
  const certificate root({.subject = "root", .extensions = authority});
  const certificate middle({.subject = "middle", .issuer = &root, .extensions = authority});
  const certificate leaf({.subject = "leaf", .issuer = &middle}), sibling({.subject = "sibling", .issuer = &middle});
  const auto serving = weft::tls_context::server(leaf.chain, leaf.key).value();
  for (const certificate* trusted : {&root, &middle, &leaf}) EXPECT_FALSE(refusal(serving, trusted->trusting_client()));
  EXPECT_EQ(refusal(serving, sibling.trusting_client()), weft::tls_errc::untrusted_certificate);
  EXPECT_EQ(tls_link(*pool, serving, leaf.trusting_client(), "elsewhere.test").client.error(),
            weft::tls_errc::wrong_name);
}

TEST_F(tls_settings, call_a_certificate_untrusted_if_its_issuer_only_has_a_trusted_name) {
  const certificate root({.subject = "root", .extensions = authority}),
      again({.subject = "root", .extensions = authority});
  const certificate leaf({.issuer = &again, .extensions = "authorityKeyIdentifier=none\n"});
  EXPECT_EQ(refusal(leaf.server(), root.trusting_client()), weft::tls_errc::untrusted_certificate);
}

TEST_F(tls_settings, call_a_certificate_untrusted_if_the_store_of_authorities_is_missing) {
  const certificate root({.subject = "root", .extensions = authority}), leaf({.issuer = &root});
  for (const char* name : {"SSL_CERT_DIR", "SSL_CERT_FILE"}) setenv(name, (root.folder.path / "missing").c_str(), 1);
  EXPECT_EQ(refusal(leaf.server(), weft::tls_context::client()), weft::tls_errc::untrusted_certificate);
}

TEST_F(tls_settings, let_a_client_with_a_certificate_resume) {
  const certificate own, visitor({.subject = "visitor"});
  auto serving = own.server();
  serving.trust(visitor.file).value();
  SSL_CTX_set_verify(serving.native_handle(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  auto listener = listen_on_loopback();
  for (const char* version : {"-tls1_2", "-tls1_3"})
    for (const bool comes_back : {false, true}) {
      auto peer =
          weft::process::start({"openssl", "s_client", "-quiet", version, "-connect",
                                listener.local_address().to_string(), "-cert", visitor.file, "-key", visitor.key,
                                comes_back ? "-sess_in" : "-sess_out", own.folder.path / "session"})
              .value();
      auto stream = weft::tls_stream::accept(listener.accept().value(), serving);
      ASSERT_TRUE(stream) << stream.error().message();
      EXPECT_EQ(SSL_session_reused(stream->native_handle()), comes_back);
      EXPECT_NE(SSL_get0_peer_certificate(stream->native_handle()), nullptr);
      EXPECT_TRUE(stream->shutdown_write() && peer.wait());
    }
}

}  // namespace
