#include "tools/input/shell_evaluation.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_in_a_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// What follows `${`: an indirection, a subscript, a transformation or an offset.
bool evaluates_in_braces(std::string_view text) {
  if (text.starts_with('!')) return true;
  // The first character may be that of a special parameter, or ask for a length.
  text.remove_prefix(std::min<std::size_t>(text.size(), 1));
  text = {std::ranges::find_if_not(text, is_in_a_name), text.end()};
  return text.find_first_of("[@\\") == 0 ||
         (text.starts_with(':') && text.find_first_of("-=?+") != 1);
}

/// What follows `>&`, which bash expands twice if it is a file's name.
bool names_a_file(std::string_view text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n;&|<>)`"));
  return word != "-" && !to_number<unsigned>(word);
}

/// Whether all the bare words after this first one are sure to be arguments.
bool is_ordinary_command(std::string_view word) {
  return is_plain_item(word) &&
         !is_among(word,
                   "if then elif else while until do for select time function coproc command "
                   "builtin eval exec repeat noglob nocorrect -");
}

}  // namespace

std::string evaluating_syntax_at(std::string_view text, Quoting quoting) {
  if (quoting == Quoting::single || quoting == Quoting::comment) return {};
  if (text.starts_with("$((")) return "$((...))";
  if (text.starts_with("$[")) return "$[...]";
  if (text.starts_with("${") && evaluates_in_braces(text.substr(2)))
    return std::string(text.substr(0, text.find('}') + 1));
  if (quoting == Quoting::twofold) return {};
  if (text.starts_with("((")) return "((...))";
  if (text.starts_with("]=") || text.starts_with("]+=")) return "a subscript";
  return text.starts_with(">&") && names_a_file(text.substr(2)) ? ">& FILE, unlike > FILE 2>&1"
                                                                : "";
}

// It heeds no quoting, since quotes nest in ways that only a shell can follow. That can only refuse
// more.
std::string evaluating_word_in(std::string_view line) {
  std::string command;
  enum class Position : std::uint8_t { first, argument, unsure } position = Position::first;
  char before = ' ';
  // Inside ${...}, a semicolon ends no command.
  bool has_had_braces = false;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(" \t\n;&|()<>`'\"\\"), line.size());
    const std::string word(line.substr(0, end));
    std::string assigned = word.substr(0, word.find_first_of("+="));
    if ((position != Position::argument &&
         is_among(word, "[[ let declare typeset local unset trap alias")) ||
        (assigned != word && is_among(assigned, "RANDOM SRANDOM SECONDS OPTIND HISTCMD PS4")))
      return assigned;
    const bool names_a_variable = command == "read" ? word.find_first_of("{$") != std::string::npos
                                                    : word == (command == "wait" ? "-p" : "-v");
    if (!command.empty() && names_a_variable) return command.append(" ").append(word);
    if (is_among(word, "[ test printf read wait")) command = word;
    if (line.find_first_of("\n;&|<>", end) == end) command.clear();
    has_had_braces = has_had_braces || word.find("${") != std::string::npos;
    const char after = end < line.size() ? line[end] : ' ';
    const bool is_escaped =
        word.empty() && std::string_view("<>\\").find(before) != std::string_view::npos;
    if (after != ' ' && after != '\t') {
      const bool ends_command =
          line.find_first_of("\n;&|", end) == end && !is_escaped && !has_had_braces;
      position = ends_command ? Position::first : Position::unsure;
    } else if (position == Position::first && !word.empty()) {
      position = is_ordinary_command(word) ? Position::argument : Position::unsure;
    }
    before = after;
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return {};
}

bool is_plain_item(std::string_view item) {
  return std::ranges::all_of(item, [](unsigned char letter) {
    return is_in_a_name(letter) || letter >= 0x80 ||
           std::string_view("-+./:@%,").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

}  // namespace ringfence
