#include "tools/input/shell_evaluation.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kEvaluatingWords = "[[ let declare typeset local unset trap alias";

bool is_in_a_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Whether the text after `${` is an indirection, a subscript, a transformation or an offset.
bool evaluates_in_braces(std::string_view text) {
  if (text.starts_with('!')) return true;
  // Skip the first character, which may be a special parameter such as @, or the # of a length.
  text.remove_prefix(std::min<std::size_t>(text.size(), 1));
  text = {std::ranges::find_if_not(text, is_in_a_name), text.end()};
  return text.find_first_of("[@\\") == 0 ||
         (text.starts_with(':') && text.find_first_of("-=?+") != 1);
}

/// Whether the text after `>&` is a file name, which bash expands twice.
bool names_a_file(std::string_view text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n;&|<>)`"));
  return word != "-" && !to_number<unsigned>(word);
}

/// The pieces of `text` between any of these marks, the empty ones too.
std::vector<std::string_view> cut_at(std::string_view text, std::string_view marks) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find_first_of(marks);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

/// Returns the end of the leading words of `command` that surely belong to an ordinary program,
/// like the `local` in `echo local`. Returns the start of `command` if there are none.
const char* end_of_sure_arguments(std::string_view command) {
  const char* end = command.data();
  for (const std::string_view word : cut_at(trim(command), " \t")) {
    const bool takes_a_command =
        is_among(word, kEvaluatingWords) ||
        is_among(word,
                 "if then elif else while until do for select time function coproc command "
                 "builtin eval exec repeat noglob nocorrect -");
    if (!is_plain_item(word) || (end == command.data() && takes_a_command)) break;
    end = word.data() + word.size();
  }
  return end;
}

std::string evaluating_word_of(std::string_view command, const char* end_of_arguments) {
  std::string_view builtin;
  for (const std::string_view word : cut_at(command, " \t()<>`'\"\\")) {
    const std::string_view name = word.substr(0, word.find_first_of("+="));
    if ((word.data() >= end_of_arguments && is_among(word, kEvaluatingWords)) ||
        (name != word && is_among(name, "RANDOM SRANDOM SECONDS OPTIND HISTCMD PS4")))
      return std::string(name);
    const bool names_a_variable = builtin == "read"
                                      ? word.find_first_of("{$") != std::string_view::npos
                                      : word == (builtin == "wait" ? "-p" : "-v");
    if (!builtin.empty() && names_a_variable) return std::string(builtin).append(" ").append(word);
    if (is_among(word, "[ test printf read wait")) builtin = word;
  }
  return {};
}

}  // namespace

std::string evaluating_syntax_at(std::string_view text, Quoting quoting) {
  if (quoting == Quoting::single_quotes || quoting == Quoting::comment) return {};
  if (text.starts_with("$((")) return "$((...))";
  if (text.starts_with("$[")) return "$[...]";
  if (text.starts_with("${") && evaluates_in_braces(text.substr(2)))
    return std::string(text.substr(0, text.find('}') + 1));
  if (quoting == Quoting::double_quotes) return {};
  if (text.starts_with("((")) return "((...))";
  if (text.starts_with("]=") || text.starts_with("]+=")) return "a subscript";
  return text.starts_with(">&") && names_a_file(text.substr(2)) ? ">& FILE, unlike > FILE 2>&1"
                                                                : "";
}

// This ignores quotes on purpose, so that a bug in `ShellScanner` cannot hide a builtin.
std::string evaluating_word_in(std::string_view line) {
  // The ; or & in \; or >& or ${a:-b; starts no command, so the next word may not be a program.
  bool starts_commands = true;
  for (const std::string_view command : cut_at(line, "\n;&|")) {
    std::string found = evaluating_word_of(
        command, starts_commands ? end_of_sure_arguments(command) : command.data());
    if (!found.empty()) return found;
    const std::string_view so_far(line.data(), command.data() + command.size());
    starts_commands = !so_far.ends_with('\\') && !so_far.ends_with('<') && !so_far.ends_with('>') &&
                      so_far.find("${") == std::string_view::npos;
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
