#include <unordered_set>

#include "tests/support/harness.hpp"

namespace {

using weft::address;
using weft::address_errc;

TEST(address, reads_every_form_and_gives_it_back_canonically) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"127.0.0.1:80", "127.0.0.1:80"},   {" 127.0.0.1:080\n", "127.0.0.1:80"},     {"[0:0::1]:65535", "[::1]:65535"},
      {"[FE80::A%1]:1", "[fe80::a%1]:1"}, {"DB.Internal:5432", "db.internal:5432"}, {":8080", ":8080"}};
  for (const auto& [text, canonical] : cases) {
    EXPECT_FALSE(address(text).error()) << text;
    EXPECT_EQ(address(text).to_string(), canonical);
    EXPECT_EQ(address(text), address(std::string(canonical)));
  }
  EXPECT_EQ(address("::1", 80), "[::1]:80");
  EXPECT_EQ(address("", 80), ":80");
  EXPECT_EQ(address("[::1]:80").host(), "::1");
  EXPECT_EQ(address("localhost", 443).port(), 443);
}

TEST(address, with_bad_text_is_reported_by_bind_and_connect) {
  const std::vector<std::pair<address, address_errc>> cases{
      {"", address_errc::no_port},
      {"localhost", address_errc::no_port},
      {"127.0.0.1:", address_errc::no_port},
      {"127.0.0.1:65536", address_errc::bad_port},
      {"127.0.0.1:http", address_errc::bad_port},
      {{"127.0.0.1", -1}, address_errc::bad_port},
      {"[::1:80", address_errc::unclosed_bracket},
      {"::1:80", address_errc::unbracketed_ipv6},
      {"127.0.0.256:80", address_errc::bad_ip},
      {"[nonsense]:80", address_errc::bad_ip},
      {"two words:80", address_errc::bad_host_name},
      {{std::string(100'000, 'a'), 80}, address_errc::bad_host_name},
      {std::string("127.0.0.1\0:80", 13), address_errc::embedded_nul}};
  for (const auto& [where, problem] : cases) {
    ASSERT_EQ(where.error(), problem) << where.to_string().substr(0, 40);
    EXPECT_EQ(weft::tcp_listener::bind(where).error(), problem);
    EXPECT_EQ(weft::tcp_stream::connect(where).error(), std::errc::invalid_argument);
  }
}

TEST(address, is_a_key_in_a_hash_table) {
  const std::unordered_set<address> set{"a:1", "A:1", "a:2", "[::1]:1", "[0::1]:1"};
  EXPECT_EQ(set.size(), 3);
}

TEST(address, made_from_any_text_is_bad_or_survives_a_round_trip) {
  const std::array<const char*, 14> pieces{"[",        "]", ":", "::", ".",  "1",  "80",
                                           "127.0.0.", "a", "F", " ",  "%1", ":9", "-"};
  dice random;
  for (int round = 0; round < scaled(100'000); ++round) {
    std::string text;
    for (int count = random.below(7); count > 0; --count) text += pieces[random.below(pieces.size())];
    const address parsed(text);
    ASSERT_EQ(address(parsed.to_string()), parsed) << text;
    ASSERT_TRUE(!parsed.error() || parsed.to_string() == text) << text;
  }
}

}  // namespace
