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

bool compares_numbers(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced, [](char letter) { return letter == '\t' || letter == '\n' || letter == '\\'; }, ' ');
  return std::ranges::any_of(split(spaced, ' '), [](std::string_view word) {
    return is_among(word, "-eq -ne -lt -le -gt -ge -v");
  });
}

}  // namespace

void CommandPrefix::SimpleCommand::end_word() {
  const std::string ended = std::exchange(word, {});
  if (ended.empty() || std::exchange(awaits_target, false) || assigns(ended)) return;
  // A function's body opens with { after its name.
  has_name = ended != "{" &&
             (has_name || !is_among(ended, "do then else elif if while until ! time -p coproc"));
}

void CommandPrefix::leave() {
  const bool word_goes_on = commands_.back().is_in_a_word;
  if (commands_.size() > 1) commands_.pop_back();
  // Otherwise it was a subshell, a function's () or a pattern of `case`.
  SimpleCommand& outer = commands_.back();
  if (!word_goes_on) outer = {outer.is_in_a_word, outer.is_in_backticks};
}

void CommandPrefix::follow(std::string_view token, Quoting quoting) {
  SimpleCommand& now = commands_.back();
  const bool expands = quoting != Quoting::single;
  if (token == "\\\n") return;
  if (expands && token == "`" && now.is_in_backticks) return leave();
  if (expands && (token == "$(" || token == "`")) {
    now.word += token;
    return commands_.push_back({true, token == "`"});
  }
  if (quoting == Quoting::none && token == "${") ++now.open_braces;
  if (quoting != Quoting::none || now.open_braces > 0) {
    if (quoting == Quoting::none && token == "}") --now.open_braces;
    now.word += token;
  } else if (token == "(") {
    const bool is_in_a_word = now.word.ends_with('=') || now.awaits_target;
    if (is_in_a_word) now.word += token;
    commands_.push_back({is_in_a_word});
  } else if (token == ")") {
    leave();
  } else if (is_one_of(token, "<>") || token == "<<<") {
    if (to_number<unsigned>(now.word)) now.word.clear();
    now.end_word();
    now.awaits_target = true;
  } else if (is_one_of(token, " \t")) {
    now.end_word();
  } else if (!is_one_of(token, ";&|\n")) {
    now.word += token;
  } else if (!now.awaits_target || !now.word.empty()) {  // Not the end of >& or >|.
    now = {now.is_in_a_word, now.is_in_backticks};
  }
}

bool CommandPrefix::takes_one_word() const {
  const SimpleCommand& now = commands_.back();
  return !now.has_name && (now.awaits_target || assigns(now.word));
}

bool BashArithmetic::opens_subscript(Quoting quoting) const {
  const Part now = open_.back();
  if (last_ == '$' || now == Part::subscript || now == Part::name) return true;
  return quoting == Quoting::none && (is_in_a_name(last_) || now == Part::array);
}

void BashArithmetic::follow(std::string_view token, Quoting quoting) {
  if (quoting == Quoting::single) return;
  if (open_.back() == Part::colon)
    open_.back() = is_one_of(token, "-=?+") ? Part::word : Part::offset;
  const Part now = open_.back();
  const std::string_view close = now == Part::subscript ? "]" : now == Part::array ? ")" : "}";
  if (token == "${") {
    open_.push_back(Part::name);
  } else if (token == "[" && opens_subscript(quoting)) {
    open_.push_back(Part::subscript);
  } else if (token == "(" && last_ == '=' && quoting == Quoting::none) {
    open_.push_back(Part::array);
  } else if (token == close && now != Part::outside) {
    open_.pop_back();
  } else if (now == Part::name && last_ != '{' && is_one_of(token, ":#%/^,-=?+")) {
    open_.back() = token == ":" ? Part::colon : Part::word;
  }
  last_ = token.starts_with('\\') ? '\\' : token.back();
}

bool BashArithmetic::is_here(std::string_view before, std::string_view after) const {
  const auto is_evaluated = [](Part part) {
    return part == Part::subscript || part == Part::colon || part == Part::offset;
  };
  if (std::ranges::any_of(open_, is_evaluated)) return true;
  const std::size_t test = before.rfind("[[");
  if (test == std::string_view::npos || before.find("]]", test) != std::string_view::npos)
    return false;
  before.remove_prefix(test);
  return compares_numbers(before.substr(before.find_last_of("&|") + 1)) ||
         compares_numbers(after.substr(0, std::min(after.find_first_of("&|"), after.find("]]"))));
}

}  // namespace ringfence
