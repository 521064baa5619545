#include "tools/input/shell_places.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/support/command_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_in_a_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool is_one_of(std::string_view token, std::string_view letters) {
  return token.size() == 1 && letters.find(token) != std::string_view::npos;
}

bool assigns(std::string_view word) {
  const std::string_view rest(std::ranges::find_if_not(word, is_in_a_name), word.end());
  if (rest.size() == word.size()) return false;
  return rest.starts_with('=') || rest.starts_with("+=") ||
         (rest.starts_with('[') && rest.find('=') != std::string_view::npos);
}

bool names_descriptor(std::string_view word) {
  return to_number<unsigned>(word) || (word.starts_with('{') && word.ends_with('}'));
}

/// Whether a command may begin after this word, if one could before it.
bool is_reserved(std::string_view word) {
  return word.starts_with("((") ||
         is_among(word, "do done then else elif if fi while until esac } ! time -p coproc");
}

}  // namespace

WordParts::Part WordParts::opened_by_bracket(Quoting quoting, Role role) const {
  const Part now = open_.back().part;
  if (last_ == '$' || now == Part::subscript || now == Part::name) return Part::subscript;
  if (quoting != Quoting::none) return Part::outside;
  if (role == Role::element && last_ == ' ') return Part::subscript;
  if (!is_in_a_name(last_)) return Part::outside;
  return role == Role::assignment ? Part::subscript : Part::bracket;
}

void WordParts::follow(std::string_view token, Quoting quoting, Role role) {
  if (quoting == Quoting::single) return;
  Part& now = open_.back().part;
  if (now == Part::colon) now = is_one_of(token, "-=?+") ? Part::word : Part::offset;
  const std::string_view close = now == Part::subscript || now == Part::bracket ? "]" : "}";
  if (token == "${") {
    open_.push_back({Part::name, quoting});
  } else if (token == "[") {
    const Part opened = opened_by_bracket(quoting, role);
    if (opened != Part::outside) open_.push_back({opened, quoting});
  } else if (token == close && now != Part::outside && quoting == open_.back().quoting) {
    open_.pop_back();
  } else if (now == Part::name && last_ != '{' && is_one_of(token, ":#%/^,-=?+")) {
    now = token == ":" ? Part::colon : Part::word;
  }
  last_ = token.starts_with('\\') ? '\\' : token.back();
}

bool WordParts::hold_the_word() const {
  return std::ranges::any_of(open_, [](Open each) {
    return each.part != Part::outside && each.part != Part::bracket &&
           each.quoting == Quoting::none;
  });
}

bool WordParts::are_evaluated() const {
  return std::ranges::any_of(open_, [](Open each) {
    return each.part != Part::outside && each.part != Part::name && each.part != Part::word;
  });
}

void ShellPlaces::follow(std::string_view token, Quoting quoting) {
  if (token == "\\\n" || quoting == Quoting::comment) return;
  Level& now = levels_.back();
  const bool expands = quoting != Quoting::single;
  const bool is_bare = quoting == Quoting::none && !now.parts.hold_the_word();
  // In a pattern or a regular expression, a # after ( or | starts no comment.
  const bool opens_command =
      token == "(" ? is_bare && now.word.empty() && now.name != "[["
                   : expands && (token == "$(" || (token == "`" && !now.is_in_backticks));
  may_start_comment_ = opens_command || (is_bare && is_one_of(token, " \t\n;&"));
  if (expands && token == "`" && now.is_in_backticks) return leave();
  if (is_bare && (is_one_of(token, " \t\n;&|<>()") || token == "<<<"))
    return follow_operator(token);
  if (is_bare && token == "((") end_word();
  using Role = WordParts::Role;
  const Role role = now.name.empty() ? Role::assignment : Role::argument;
  now.parts.follow(token, quoting, now.is_array ? Role::element : role);
  now.word += token;
  if (expands && (token == "$(" || token == "`"))
    levels_.push_back({.is_in_a_word = true, .is_in_backticks = token == "`"});
}

void ShellPlaces::follow_placeholder(Quoting quoting) {
  follow("_", quoting);
  Level& now = levels_.back();
  if (now.name == "[[") now.operands.push_back(places_.size());
  const auto duplicates = [](const Level& level) { return level.redirection == ">&"; };
  const bool is_prefix = now.name.empty() && (!now.redirection.empty() || assigns(now.word));
  places_.push_back({.takes_one_word = is_prefix && !now.is_array,
                     .splits_at_blanks = quoting == Quoting::none && !now.parts.hold_the_word(),
                     .is_evaluated = now.parts.are_evaluated(),
                     .is_expanded_twice = std::ranges::any_of(levels_, duplicates)});
}

bool ShellPlaces::is_in_a_pattern() const {
  const Level& now = levels_.back();
  const bool ends_case = now.name.empty() && now.word == "esac";
  return now.name != "[[" && now.open_cases > (ends_case ? 1 : 0);
}

void ShellPlaces::follow_operator(std::string_view token) {
  Level& now = levels_.back();
  if (token == "(" && now.name != "[[") {
    const bool is_array = now.word.ends_with('=');
    const bool is_in_a_word = is_array || !now.redirection.empty();
    if (is_in_a_word) now.word += token;
    return levels_.push_back({.is_in_a_word = is_in_a_word, .is_array = is_array});
  }
  const bool redirects = is_one_of(token, "<>") || token == "<<<";
  const bool lengthens_redirection =
      is_one_of(token, "&|") && !now.redirection.empty() && now.word.empty();
  if (redirects && names_descriptor(now.word)) now.word.clear();
  end_word();
  if (is_one_of(token, " \t")) return;
  if (now.name == "[[") {
    if (token != "\n") end_term();
  } else if (redirects || lengthens_redirection) {
    now.redirection += token;
  } else if (token == ")" && now.open_cases == 0) {
    leave();
  } else {
    end_command();
  }
}

void ShellPlaces::end_word() {
  Level& now = levels_.back();
  const std::string word = std::exchange(now.word, {});
  now.parts = {};
  if (word.empty() || !std::exchange(now.redirection, {}).empty() || now.is_array) return;
  if (now.name != "[[") return follow_command_word(word);
  if (is_among(word, "-eq -ne -lt -le -gt -ge -v")) now.compares_numbers = true;
  if (word != "]]") return;
  end_term();
  end_command();
}

void ShellPlaces::follow_command_word(const std::string& word) {
  Level& now = levels_.back();
  // A function's body opens with { after its name.
  if (word == "{" || (word == "do" && is_among(now.name, "for select"))) return end_command();
  if (!now.name.empty() || assigns(word)) return;
  if (word == "case") ++now.open_cases;
  if (word == "esac" && now.open_cases > 0) --now.open_cases;
  if (!is_reserved(word)) now.name = word;
}

void ShellPlaces::end_term() {
  Level& now = levels_.back();
  const std::vector<std::size_t> operands = std::exchange(now.operands, {});
  if (!std::exchange(now.compares_numbers, false)) return;
  for (const std::size_t operand : operands) places_[operand].is_evaluated = true;
}

void ShellPlaces::end_command() {
  Level& now = levels_.back();
  now.name.clear();
  now.redirection.clear();
  now.word.clear();
}

void ShellPlaces::leave() {
  end_word();
  const bool word_goes_on = levels_.back().is_in_a_word;
  if (levels_.size() > 1) levels_.pop_back();
  // Otherwise it was a subshell, a function's () or a pattern of `case`.
  if (!word_goes_on) end_command();
}

}  // namespace ringfence
