#include <gtest/gtest.h>

#include <random>

#include "core/record/output_comparison.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::optional<Mismatch> compare_in_pieces(std::string_view expected, std::string_view printed,
                                          std::size_t piece = 3) {
  const auto take = [piece](std::string_view& text) {
    const std::string_view first = text.substr(0, piece);
    text.remove_prefix(first.size());
    return first;
  };
  OutputComparison comparison([&] { return take(expected); });
  while (!printed.empty()) comparison.add(take(printed));
  return comparison.finish();
}

/// The rule as the manual states it, applied to whole texts. Returns 0 if they are equal.
std::uint64_t first_line_that_differs(std::string_view one, std::string_view other) {
  auto first = split_all(one, '\n');
  auto second = split_all(other, '\n');
  first.resize(std::max(first.size(), second.size()));
  second.resize(first.size());
  const auto stripped = [](std::string_view line) {
    return line.substr(0, line.find_last_not_of(" \t\r") + 1);
  };
  for (std::size_t line = 0; line < first.size(); ++line) {
    if (stripped(first[line]) != stripped(second[line])) return line + 1;
  }
  return 0;
}

TEST(OutputComparison, AgreesWithThePlainRuleHoweverTheTextsAreCut) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  const auto text = [&] {
    std::string made(random() % 7, ' ');
    for (char& letter : made) letter = std::string_view("aab \t\r\n\n")[random() % 8];
    return made;
  };
  std::size_t equal = 0;
  for (int round = 0; round < 100'000; ++round) {
    const std::string start = text();
    const std::string expected = start + text();
    const std::string printed = start + text();
    const auto found = compare_in_pieces(expected, printed, 1 + random() % 5);
    ASSERT_EQ(found ? found->line : 0, first_line_that_differs(expected, printed))
        << quote(expected) << ' ' << quote(printed);
    equal += found ? 0 : 1;
  }
  EXPECT_GT(equal, 5000U);
}

TEST(OutputComparison, ShowsBothSidesOfTheLine) {
  EXPECT_EQ(compare_in_pieces("1\nab c\r\n", "1\nab d \nx"), (Mismatch{2, "ab c", "ab d"}));
  EXPECT_EQ(compare_in_pieces("1\n\n3\n", "1\n"), (Mismatch{3, "3", std::nullopt}));
  EXPECT_EQ(compare_in_pieces("1\n", "1\n2\n"), (Mismatch{2, std::nullopt, "2"}));
  EXPECT_EQ(compare_in_pieces("12", "1"), (Mismatch{1, "12", "1"}));
}

TEST(OutputComparison, ShowsALongLineAroundItsDifference) {
  const std::string many(5000, 'x');
  const std::string some(99, 'x');
  EXPECT_EQ(compare_in_pieces(many + "1" + many, many + "2" + many, 64),
            (Mismatch{1, "...x" + some + "1" + some + "...", "...x" + some + "2" + some + "..."}));
}

TEST(OutputComparison, AByteOrderMarkMayBeExpectedAndNotPrinted) {
  const std::string marked = std::string(kByteOrderMark) + "1";
  EXPECT_FALSE(compare_in_pieces(marked, "1"));
  EXPECT_FALSE(compare_in_pieces(marked, marked));
  EXPECT_TRUE(compare_in_pieces("1", marked));
}

}  // namespace
}  // namespace ringfence
