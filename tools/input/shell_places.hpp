// Where in a shell line a word stands, as far as that decides what an item may be.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

enum class Quoting : std::uint8_t { none, single, twofold, arithmetic, comment };

/// What the shell would do with a word put in one place.
struct ShellPlace {
  bool takes_one_word = false;  // A second could be taken for the command's name.
  bool splits_at_blanks = false;
  bool is_in_braces = false;  // Of a ${...}, where it may be a pattern.
};

/// Follows a line's words and commands, token by token.
class ShellPlaces {
 public:
  void follow(std::string_view token, Quoting quoting);
  ShellPlace follow_placeholder(Quoting quoting);
  bool may_start_comment() const { return may_start_comment_; }
  /// Whether a ) here would end a pattern of `case`, and close nothing.
  bool is_in_a_pattern() const;

 private:
  /// How much is known of the command so far.
  enum class CommandState : std::uint8_t { unnamed, named, compound, unclear };
  /// The line itself, or what brackets or backticks enclose.
  struct Level {
    bool is_in_a_word = false;  // Of the command around it, as a $(...) is.
    bool is_in_backticks = false;
    CommandState command = CommandState::unnamed;
    std::size_t open_cases = 0;
    bool awaits_target = false;  // Of a redirection.
    std::string word;
    std::vector<Quoting> open_braces;
  };

  void follow_operator(std::string_view token);
  void end_word();

  std::vector<Level> levels_{1};  // The innermost last.
  bool may_start_comment_ = true;
};

}  // namespace ringfence
