#include "shim/proxy/dialer.hpp"

#include <gtest/gtest.h>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::string in_dialling_order(std::string_view list) {
  std::vector<IpAddress> addresses;
  for (const std::string_view text : split(list, ' ')) addresses.push_back(*IpAddress::parse(text));
  std::vector<std::string> texts;
  for (const IpAddress& address : with_families_alternating(addresses))
    texts.push_back(address.text());
  return join(texts, " ");
}

TEST(Dialling, FamiliesAlternateAndEachKeepsItsOrder) {
  EXPECT_EQ(in_dialling_order("a::1 a::2 a::3 a::4 1.0.0.1 1.0.0.2"),
            "a::1 1.0.0.1 a::2 1.0.0.2 a::3 a::4");
  EXPECT_EQ(in_dialling_order("1.0.0.1 1.0.0.2 a::1"), "1.0.0.1 a::1 1.0.0.2");
  EXPECT_EQ(in_dialling_order("a::2 a::1 a::3"), "a::2 a::1 a::3");
  EXPECT_EQ(in_dialling_order(""), "");
}

}  // namespace
}  // namespace ringfence
