// Places in a shell line where quoting is not enough. Each class follows the line token by token.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

enum class Quoting : std::uint8_t { none, single, twofold, arithmetic, comment };

/// What the shell would do with a word put in one place.
struct ShellPlace {
  bool takes_one_word = false;  // An assignment or a redirection before the command's name.
  bool splits_at_blanks = false;
  bool is_evaluated = false;  // By bash, as arithmetic, which runs a $(...) in a subscript.
  bool is_expanded_twice = false;
};

/// The subscripts and ${...} that are open in one word.
class WordParts {
 public:
  /// What a bare [ may begin.
  enum class Role : std::uint8_t { assignment, argument, element };

  void follow(std::string_view token, Quoting quoting, Role role);
  /// Whether a blank or an operator here would be part of the word.
  bool hold_the_word() const;
  bool are_evaluated() const;

 private:
  /// An argument's `bracket` is a subscript to commands such as `unset`.
  enum class Part : std::uint8_t { outside, subscript, bracket, name, colon, offset, word };
  struct Open {
    Part part;
    Quoting quoting;
  };
  Part opened_by_bracket(Quoting quoting, Role role) const;

  std::vector<Open> open_{{Part::outside, Quoting::none}};
  char last_ = ' ';
};

/// Follows a line's words and commands.
class ShellPlaces {
 public:
  void follow(std::string_view token, Quoting quoting);
  void follow_placeholder(Quoting quoting);
  bool may_start_comment() const { return may_start_comment_; }
  /// Whether a ) here would end a pattern of `case`, and close nothing.
  bool is_in_a_pattern() const;
  /// One for each placeholder. What follows one can change it, so ask at the end.
  const std::vector<ShellPlace>& places() const { return places_; }

 private:
  /// The line itself, or what brackets or backticks enclose.
  struct Level {
    bool is_in_a_word = false;  // Of the command around it, as a $(...) is.
    bool is_in_backticks = false;
    bool is_array = false;
    std::size_t open_cases = 0;
    std::string name;         // Of its present command.
    std::string redirection;  // That awaits its target.
    std::string word;
    WordParts parts;
    bool compares_numbers = false;      // In the present term of a [[...]].
    std::vector<std::size_t> operands;  // That term's places.
  };

  void follow_operator(std::string_view token);
  void end_word();
  void follow_command_word(const std::string& word);
  void end_term();
  void end_command();
  void leave();

  std::vector<Level> levels_{1};  // The innermost last.
  std::vector<ShellPlace> places_;
  bool may_start_comment_ = true;
};

}  // namespace ringfence
