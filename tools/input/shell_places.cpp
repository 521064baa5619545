#include "tools/input/shell_places.hpp"

#include <algorithm>
#include <cctype>

#include "core/support/command_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_in_a_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// What follows the last `open`, unless `close` does.
std::optional<std::string_view> inside(std::string_view text, std::string_view open,
                                       std::string_view close) {
  const std::size_t at = text.rfind(open);
  if (at == std::string_view::npos || text.find(close, at) != std::string_view::npos)
    return std::nullopt;
  return text.substr(at + open.size());
}

bool compares_numbers(std::string_view text) {
  return std::ranges::any_of(split(text, ' '), [](std::string_view word) {
    return is_among(word, "-eq -ne -lt -le -gt -ge -v");
  });
}

}  // namespace

bool is_evaluated_by_bash(std::string_view before, std::string_view after) {
  if (const auto index = inside(before, "[", "]"); index && index->size() + 1 < before.size()) {
    const char ahead = before[before.size() - index->size() - 2];
    if (ahead == '$' || is_in_a_name(static_cast<unsigned char>(ahead))) return true;
  }
  if (const auto variable = inside(before, "${", "}")) {
    const auto rest =
        std::string_view(std::ranges::find_if_not(*variable, is_in_a_name), variable->end());
    if (rest.starts_with(':') && rest.find_first_of("-=?+") != 1) return true;
  }
  const auto test = inside(before, "[[", "]]");
  if (!test) return false;
  const std::size_t start = test->find_last_of("&|");
  return compares_numbers(test->substr(start + 1)) ||
         compares_numbers(after.substr(0, after.find_first_of("&|]")));
}

bool is_assigned(std::string_view before) {
  const auto words = split(before.substr(before.find_last_of(";&|(\n") + 1), ' ');
  const auto assigns = [](std::string_view word) {
    const std::size_t equals = word.find('=');
    return equals > 0 && equals != std::string_view::npos &&
           std::ranges::all_of(word.substr(0, equals), is_in_a_name);
  };
  const auto may_lead = [&](std::string_view word) {
    return assigns(word) || is_among(word, "do then else if while until { !");
  };
  return !words.empty() && !before.ends_with(' ') && assigns(words.back()) &&
         std::ranges::all_of(words, may_lead);
}

}  // namespace ringfence
