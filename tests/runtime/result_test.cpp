#include "tests/support/harness.hpp"

namespace {

TEST(result, holds_a_value) {
  weft::result<std::string> held = "text";
  EXPECT_TRUE(held && held.has_value());
  EXPECT_EQ(*held, "text");
  EXPECT_EQ(held->size(), 4);
  EXPECT_EQ(held.value_or("other"), "text");
  EXPECT_FALSE(held.error());
  EXPECT_EQ(*weft::result<std::unique_ptr<int>>(std::make_unique<int>(3)).value(), 3);
}

TEST(result, is_made_from_any_kind_of_error) {
  const weft::result<int> own = weft::errc::closed, standard = timed_out;
  const weft::result<void> code = std::make_error_code(canceled);
  EXPECT_FALSE(own || standard || code);
  EXPECT_EQ(own.error(), weft::errc::closed);
  EXPECT_EQ(standard.error(), timed_out);
  EXPECT_EQ(code.error(), canceled);
  EXPECT_EQ(own.value_or(5), 5);
}

TEST(result, throws_its_error_when_asked_for_a_value) {
  EXPECT_THAT([] { weft::result<int>(weft::errc::too_long).value(); },
              testing::Throws<std::system_error>(testing::Property(&std::system_error::code, weft::errc::too_long)));
  EXPECT_THROW(weft::result<void>(timed_out).value(), std::system_error);
  EXPECT_NO_THROW(weft::result<void>().value());
}

TEST(result, can_carry_an_error_as_its_value) {
  const weft::channel<std::error_code> errors(1);
  errors.send(std::make_error_code(timed_out));
  errors.close();
  EXPECT_EQ(errors.recv().value(), timed_out);
  EXPECT_EQ(errors.recv().error(), weft::errc::closed);
}

TEST(result, that_is_made_from_a_code_of_zero_says_that_it_has_no_value) {
  const weft::result<int> empty = std::error_code();
  EXPECT_TRUE(!empty && empty.error());
  EXPECT_THAT(empty.error().message(), HasSubstr("has no value"));
  EXPECT_THROW(static_cast<void>(empty.value()), std::system_error);
  EXPECT_TRUE(weft::result<void>(std::error_code()));
}

}  // namespace
