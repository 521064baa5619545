// Reads a command well enough to tell which programs and files it names. Nothing is ever run
// on the strength of it.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

struct SimpleCommand {
  std::vector<std::string> words;   ///< From its program on: wrappers such as `env` are left out.
  std::vector<std::string> inputs;  ///< Of its redirections.
  std::vector<std::string> outputs;
  bool may_be_skipped = false;  ///< It comes after an `&&`, `||`, `then`, `do`, `case` or `exit`.

  bool operator==(const SimpleCommand&) const = default;
};

/// The words of a shell line, without their quotes. Each operator is a word that starts with NUL.
std::vector<std::string> shell_words(std::string_view line);

// These two read only the first few hundred words.
std::vector<SimpleCommand> commands_in(std::string_view line);
/// For `sh -c`, those of its line.
std::vector<SimpleCommand> commands_of(std::span<const std::string> argv);

/// Each argument, the words that it would have as a shell line, and what follows an `=` in those.
std::set<std::string> possible_paths(std::span<const std::string> argv);

using VariableLookup = std::function<std::optional<std::string_view>(std::string_view name)>;
/// Replaces a leading `~/`, and each `$NAME` and `${NAME}`, where `value_of` knows the variable.
std::string with_variables_expanded(std::string_view word, const VariableLookup& value_of);

/// The command with which `shell`, such as {"/bin/sh", "-c"}, runs `line`.
std::vector<std::string> shell_command(std::vector<std::string> shell, const std::string& line);

/// Whether `word` is one of the words in `list`, which are parted by spaces.
bool is_among(std::string_view word, std::string_view list);

}  // namespace ringfence
