#include "core/support/text.hpp"

#include <gtest/gtest.h>

#include "core/support/json_reader.hpp"

namespace ringfence {
namespace {

TEST(Base64, EveryLengthAndEveryByteComesBack) {
  EXPECT_EQ(from_base64("TWFueSBoYW5kcyBtYWtlIGxpZ2h0IHdvcmsu"), "Many hands make light work.");
  std::string bytes;
  for (unsigned length = 0; length < 800; ++length) {
    const std::string text = to_base64(bytes);
    ASSERT_EQ(from_base64(text), bytes);
    ASSERT_EQ(from_base64(text.substr(0, text.find('='))), bytes);
    bytes += static_cast<char>(length * 7);
  }
}

TEST(Base64, AnyOtherCharacterIsRefusedAnywhere) {
  for (int code = 0; code < 256; ++code) {
    const bool is_digit = (code < 128 && std::isalnum(code) != 0) || code == '+' || code == '/';
    for (std::size_t at = 0; at < 39; ++at) {
      std::string text(40, 'A');
      text[at] = static_cast<char>(code);
      ASSERT_EQ(from_base64(text).has_value(), is_digit) << code << " at " << at;
    }
  }
  EXPECT_EQ(from_base64("AAAAA"), std::nullopt);
}

TEST(JsonStrings, OnlyAQuoteAfterAnEvenNumberOfBackslashesEndsOne) {
  EXPECT_EQ(json_string_length(R"("","")"), 2U);
  EXPECT_EQ(json_string_length(R"("a\"b"c")"), 6U);
  EXPECT_EQ(json_string_length(R"("\\"")"), 4U);
  EXPECT_EQ(json_string_length(R"("\\\")"), 0U);
  EXPECT_EQ(json_string_length(R"(")"), 0U);
}

}  // namespace
}  // namespace ringfence
