#include "tools/input/shell_places.hpp"

#include <algorithm>
#include <utility>

#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_one_of(std::string_view token, std::string_view letters) {
  return token.size() == 1 && letters.find(token) != std::string_view::npos;
}

bool has(std::string_view word, char letter) { return word.find(letter) != std::string_view::npos; }

}  // namespace

void ShellPlaces::follow(std::string_view token, Quoting quoting) {
  if (token == "\\\n" || quoting == Quoting::comment) return;
  Level& now = levels_.back();
  const bool expands = quoting != Quoting::single;
  const bool is_bare = quoting == Quoting::none && now.open_braces.empty();
  const bool closes_backticks = expands && token == "`" && now.is_in_backticks;
  const bool substitutes = expands && (token == "$(" || (token == "`" && !closes_backticks));
  may_start_comment_ = substitutes || (is_bare && is_one_of(token, " \t\n;&|("));
  if (closes_backticks) return levels_.pop_back();
  if (is_bare && (is_one_of(token, " \t\n;&|<>()") || token == "<<<"))
    return follow_operator(token);
  if (is_bare && token == "((" && now.command != CommandState::named)
    now.command = CommandState::compound;
  if (expands && token == "${") now.open_braces.push_back(quoting);
  if (token == "}" && !now.open_braces.empty() && now.open_braces.back() == quoting)
    now.open_braces.pop_back();
  now.word += token;
  if (substitutes) levels_.push_back({.is_in_a_word = true, .is_in_backticks = token == "`"});
}

ShellPlace ShellPlaces::follow_placeholder(Quoting quoting) {
  follow("_", quoting);
  const Level& now = levels_.back();
  const bool is_prefix =
      now.command != CommandState::named && (now.awaits_target || has(now.word, '='));
  return {.takes_one_word = is_prefix || now.command == CommandState::unclear,
          .splits_at_blanks = quoting == Quoting::none && now.open_braces.empty(),
          .is_in_braces = std::ranges::any_of(
              levels_, [](const Level& level) { return !level.open_braces.empty(); })};
}

bool ShellPlaces::is_in_a_pattern() const {
  const Level& now = levels_.back();
  return now.open_cases > (now.command == CommandState::unnamed && now.word == "esac" ? 1 : 0);
}

void ShellPlaces::follow_operator(std::string_view token) {
  Level& now = levels_.back();
  if (token == "(") {
    const bool is_array = now.word.ends_with('=');
    const bool is_in_a_word = is_array || now.awaits_target;
    if (is_in_a_word) now.word += token;
    return levels_.push_back({.is_in_a_word = is_in_a_word,
                              .command = is_array ? CommandState::named : CommandState::unnamed});
  }
  const bool redirects = is_one_of(token, "<>") || token == "<<<";
  if (now.awaits_target && now.word.empty() && is_one_of(token, "&|")) return;
  if (redirects && (to_number<unsigned>(now.word) || now.word.starts_with('{'))) now.word.clear();
  end_word();
  if (redirects) now.awaits_target = true;
  if (redirects || is_one_of(token, " \t")) return;
  if (token == ")" && now.open_cases == 0 && levels_.size() > 1) {
    const bool word_goes_on = now.is_in_a_word;
    levels_.pop_back();
    if (word_goes_on) return;
  }
  levels_.back().command = CommandState::unnamed;
  levels_.back().awaits_target = false;
  levels_.back().word.clear();
}

void ShellPlaces::end_word() {
  Level& now = levels_.back();
  const std::string word = std::exchange(now.word, {});
  if (word.empty() || std::exchange(now.awaits_target, false) ||
      now.command != CommandState::unnamed)
    return;
  if (word == "case") ++now.open_cases;
  if (word == "esac" && now.open_cases > 0) --now.open_cases;
  if (is_among(word, "case for select function coproc time [[")) {
    now.command = CommandState::compound;
  } else if (word != "[" && std::ranges::count(word, '[') > std::ranges::count(word, ']')) {
    now.command = CommandState::unclear;  // A subscript may hold blanks.
  } else if (!has(word, '=') &&
             !is_among(word, "do done then else elif if fi while until esac { } !")) {
    now.command = CommandState::named;
  }
}

}  // namespace ringfence
