// The one place that follows a shell's quotes. It cuts a line into tokens, and keeps track of what
// is open. shell_words.hpp joins the tokens into words, and `ShellPattern` puts items between them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

enum class Quoting : std::uint8_t { none, single_quotes, double_quotes, arithmetic, comment };

/// `words` has only quotes and backslashes. `bash` adds $'...' and ((...)) to `sh`.
enum class ShellDialect : std::uint8_t { words, sh, bash };

struct ShellToken {
  enum class Kind : std::uint8_t {
    // These three are parts of a word.
    text,
    escape,  ///< A backslash and the character after it.
    quote,
    blank,         ///< Or a part of a comment.
    operation,     ///< A newline, one of ;&|<>() or a closing backquote.
    substitution,  ///< What opens a command within a word: $( or a backquote.
  };
  Kind kind = Kind::text;
  std::string_view text;

  bool ends_word() const { return kind >= Kind::blank; }
};

class ShellScanner {
 public:
  explicit ShellScanner(ShellDialect dialect) : dialect_(dialect) {}

  /// Removes the next token from `line`, which must not be empty.
  ShellToken take(std::string_view& line);
  /// Moves past something that will be filled in later, as part of a word.
  void pass_value() { commands_.back().word += '_'; }

  // These describe the place after the last token.
  Quoting quoting() const;
  bool has_open_quote() const { return open_.find_first_of("'\"") != std::string::npos; }
  bool is_in_arithmetic() const;
  bool is_in_braces() const;  ///< Of a ${...}, at any depth.
  bool is_in_own_braces() const { return !commands_.back().open_braces.empty(); }
  bool is_in_dollar_quotes() const { return is_in_dollar_quotes_; }
  /// Whether this is an assignment or a redirection before the command's name. A second word here
  /// would be run as the command.
  bool is_before_command() const;

  // These describe all that was taken so far.
  /// False after any syntax in which quotes nest, or in which shells differ.
  bool is_simple() const { return is_simple_; }
  bool has_here_document() const { return has_here_document_; }

 private:
  /// The command being read: the line's own, or one in brackets or backquotes.
  struct Level {
    /// After `time` or `for`, the state is `compound`: a command may begin with no separator.
    enum class Name : std::uint8_t { awaited, seen, compound, unclear };
    bool is_in_a_word = false;  // Of the command around it, as a $(...) is.
    Name name = Name::awaited;
    bool awaits_target = false;  // Of a redirection.
    std::size_t open_cases = 0;
    std::string word;
    std::vector<Quoting> open_braces;
  };

  ShellToken read(std::string_view line);
  ShellToken read_expansion(std::string_view line);
  ShellToken read_bare(std::string_view line);
  ShellToken open(std::string_view marks, std::string_view text);
  void follow_operation(std::string_view text);
  void end_word();

  ShellDialect dialect_;
  std::string open_;  // Quotes and brackets, the innermost last. 'a' is a bracket in arithmetic.
  std::vector<Level> commands_{1};
  bool is_in_dollar_quotes_ = false;
  bool is_simple_ = true;
  bool has_here_document_ = false;
};

}  // namespace ringfence
