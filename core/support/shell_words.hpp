// Splits a shell line into words and commands, well enough to tell which programs and files it
// names. It expands nothing, and knows nothing of what a program does with its arguments.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/shell_scanner.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

struct SimpleCommand {
  std::vector<std::string> words;   ///< The program and arguments, without wrappers like `env`.
  std::vector<std::string> inputs;  ///< The files that it redirects from.
  std::vector<std::string> outputs;
  bool may_be_skipped = false;  ///< It comes after an `&&`, `||`, `then`, `do`, `case` or `exit`.

  bool operator==(const SimpleCommand&) const = default;
};

struct ShellWord {
  std::string text;  ///< The word without its quotes. A command substitution in it leaves a $.
  bool is_operator = false;
};
struct ShellWords {
  std::vector<ShellWord> words;
  bool has_open_quote = false;
};
ShellWords split_line(std::string_view line, ShellDialect dialect = ShellDialect::sh);
/// For text that is only a list of words, with a shell's quotes. It fails on an open quote, and on
/// any operator but a newline.
Result<std::vector<std::string>> split_words(std::string_view line, ShellDialect dialect);

// These two list the simple commands, and read only the first few hundred words.
std::vector<SimpleCommand> commands_in(std::string_view line);
/// If `argv` is `sh -c LINE`, the commands in LINE; otherwise `argv` as one command.
std::vector<SimpleCommand> commands_of(std::span<const std::string> argv);

/// Strings that may be paths: each argument, its words as a shell line, and what follows an `=`.
std::set<std::string> possible_paths(std::span<const std::string> argv);

using VariableLookup = std::function<std::optional<std::string_view>(std::string_view name)>;
/// Replaces a leading `~/`, and each `$NAME` and `${NAME}`, where `value_of` knows the variable.
std::string with_variables_expanded(std::string_view word, const VariableLookup& value_of);

/// As `possible_paths`, with each both as written and expanded, since only a shell would expand it.
std::set<std::string> possible_paths(std::span<const std::string> argv,
                                     const VariableLookup& value_of);

/// The command with which `shell`, such as {"/bin/sh", "-c"}, runs `line`.
std::vector<std::string> shell_command(std::vector<std::string> shell, const std::string& line);

}  // namespace ringfence
