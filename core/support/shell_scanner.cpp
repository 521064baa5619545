#include "core/support/shell_scanner.hpp"

#include <algorithm>
#include <utility>

#include "core/support/text.hpp"

namespace ringfence {

using TokenKind = ShellToken::Kind;

Quoting ShellScanner::quoting() const {
  const char mark = open_.empty() ? ' ' : open_.back();
  if (mark == '\'') return Quoting::single_quotes;
  if (mark == '"') return Quoting::double_quotes;
  if (mark == '#') return Quoting::comment;
  return mark == 'a' ? Quoting::arithmetic : Quoting::none;
}

bool ShellScanner::is_in_arithmetic() const {
  return open_.substr(0, open_.find_last_not_of("'\"") + 1).ends_with('a');
}

bool ShellScanner::is_in_braces() const {
  return !std::ranges::all_of(commands_,
                              [](const Level& each) { return each.open_braces.empty(); });
}

bool ShellScanner::is_before_command() const {
  const Level& now = commands_.back();
  if (now.name == Level::Name::seen) return false;
  if (now.name == Level::Name::unclear) return true;
  return now.awaits_target || now.word.find('=') != std::string::npos;
}

ShellToken ShellScanner::take(std::string_view& line) {
  if (line[0] == '\n' ? open_.ends_with('#') : line[0] == '`' && open_.ends_with("`#"))
    open_.pop_back();
  const ShellToken token = read(line);
  line.remove_prefix(token.text.size());
  if (!token.ends_word() && token.text != "\\\n") commands_.back().word += token.text;
  return token;
}

ShellToken ShellScanner::read(std::string_view line) {
  const Quoting now = quoting();
  const char letter = line[0];
  const std::string_view one = line.substr(0, 1);
  if (now == Quoting::comment) return {TokenKind::blank, one};
  if (letter == '\\' && (now != Quoting::single_quotes || is_in_dollar_quotes_))
    return {TokenKind::escape, line.substr(0, 2)};
  if ((letter == '\'' || letter == '"') && open_.ends_with(letter)) {
    open_.pop_back();
    is_in_dollar_quotes_ = false;
    return {TokenKind::quote, one};
  }
  if (now == Quoting::single_quotes) return {TokenKind::text, one};
  if (letter == '"' || (letter == '\'' && now != Quoting::double_quotes)) {
    open_ += letter;
    return {TokenKind::quote, one};
  }
  if (dialect_ == ShellDialect::words) {
    const bool is_blank = now == Quoting::none && line.find_first_of(" \t\n") == 0;
    return {is_blank ? TokenKind::blank : TokenKind::text, one};
  }
  if (letter == '$' || letter == '`') return read_expansion(line);
  auto& braces = commands_.back().open_braces;
  if (now == Quoting::none && braces.empty()) return read_bare(line);
  if (letter == '}' && !braces.empty() && braces.back() == now) braces.pop_back();
  if (now == Quoting::arithmetic && letter == '(') open_ += 'a';
  if (now == Quoting::arithmetic && letter == ')') open_.pop_back();
  return {TokenKind::text, one};
}

ShellToken ShellScanner::open(std::string_view marks, std::string_view text) {
  open_ += marks;
  is_simple_ = false;
  return {TokenKind::text, text};
}

ShellToken ShellScanner::read_expansion(std::string_view line) {
  const std::string_view two = line.substr(0, 2);
  if (line.starts_with("$((")) return open("aa", line.substr(0, 3));
  if (two == "${") commands_.back().open_braces.push_back(quoting());
  if (two == "${" || two == "$#") return open("", two);
  if (two == "$'" && quoting() == Quoting::none) {
    is_in_dollar_quotes_ = dialect_ == ShellDialect::bash;
    return is_in_dollar_quotes_ ? ShellToken{TokenKind::quote, open("'", two).text}
                                : open("", line.substr(0, 1));
  }
  if (line[0] == '`' && open_.ends_with('`')) {
    open_.pop_back();
    commands_.pop_back();
    return {TokenKind::operation, line.substr(0, 1)};
  }
  if (line[0] != '`' && two != "$(") return {TokenKind::text, line.substr(0, 1)};
  pass_value();
  commands_.push_back({.is_in_a_word = true});
  const std::string_view opener = line[0] == '`' ? line.substr(0, 1) : two;
  return {TokenKind::substitution, open(opener.substr(opener.size() - 1), opener).text};
}

ShellToken ShellScanner::read_bare(std::string_view line) {
  const std::string_view one = line.substr(0, 1);
  if (one == "#" && commands_.back().word.empty()) return {TokenKind::blank, open("#", one).text};
  if (one == "#") return open("", one);
  if (dialect_ == ShellDialect::bash && line.starts_with("((")) {
    if (commands_.back().name == Level::Name::awaited)
      commands_.back().name = Level::Name::compound;
    return open("aa", line.substr(0, 2));
  }
  if (one == " " || one == "\t") {
    end_word();
    return {TokenKind::blank, one};
  }
  if (one.find_first_of("\n;&|<>()") != 0) return {TokenKind::text, one};
  const std::string_view text = line.starts_with("<<<") ? line.substr(0, 3) : one;
  has_here_document_ = has_here_document_ || (text == "<" && line.starts_with("<<"));
  follow_operation(text);
  return {TokenKind::operation, text};
}

void ShellScanner::follow_operation(std::string_view text) {
  Level& now = commands_.back();
  if (text == "(") {
    const bool is_array = now.word.ends_with('=');
    const bool is_in_a_word = is_array || now.awaits_target;  // The second case is <(...).
    if (is_in_a_word) pass_value();
    open_ += '(';
    return commands_.push_back({is_in_a_word, is_array ? Level::Name::seen : Level::Name::awaited});
  }
  const bool redirects = text[0] == '<' || text[0] == '>';
  if (now.awaits_target && now.word.empty() && (text == "&" || text == "|")) return;  // >& or >|
  // In 2>file and {name}>file, the word is a part of the redirection.
  if (redirects && (to_number<unsigned>(now.word) || now.word.starts_with('{'))) now.word.clear();
  end_word();
  now.awaits_target = redirects;
  if (redirects) return;
  // Within `case`, a ) ends a pattern and closes nothing.
  if (text == ")" && now.open_cases == 0 && open_.ends_with('(')) {
    const bool word_goes_on = now.is_in_a_word;
    open_.pop_back();
    commands_.pop_back();
    if (word_goes_on) return;
    commands_.back().word.clear();
  }
  commands_.back().name = Level::Name::awaited;
}

void ShellScanner::end_word() {
  Level& now = commands_.back();
  const std::string word = std::exchange(now.word, {});
  if (word.empty() || std::exchange(now.awaits_target, false) || now.name != Level::Name::awaited)
    return;
  if (word == "case") ++now.open_cases;
  if (word == "esac" && now.open_cases > 0) --now.open_cases;
  if (is_among(word, "case for select function coproc time [[")) {
    now.name = Level::Name::compound;
  } else if (word != "[" && std::ranges::count(word, '[') > std::ranges::count(word, ']')) {
    now.name = Level::Name::unclear;  // An assignment's subscript may hold blanks.
  } else if (word.find('=') == std::string::npos &&
             !is_among(word, "do done then else elif if fi while until esac { } !")) {
    now.name = Level::Name::seen;
  }
}

}  // namespace ringfence
