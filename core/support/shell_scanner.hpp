// Cuts a shell line into tokens, and tracks which quotes and brackets are open. No other code does
// that: shell_words.hpp joins the tokens into words, and `ShellPattern` inserts items between them.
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
    blank,         ///< Whitespace, or part of a comment.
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

  // These describe the position after the last token.
  Quoting quoting() const;
  bool has_open_quote() const { return open_.find_first_of("'\"") != std::string::npos; }
  bool is_in_arithmetic() const;
  bool is_in_braces() const;  ///< Whether any ${...} is open, in this or an enclosing command.
  bool is_in_own_braces() const { return !commands_.back().open_braces.empty(); }
  bool is_in_dollar_quotes() const { return is_in_dollar_quotes_; }
  /// Whether this is an assignment or a redirection before the command's name. A second word here
  /// would be run as the command.
  bool is_before_command() const;

  // These describe all that was taken so far.
  /// False once the line has used syntax in which quotes nest, or which shells read differently.
  bool is_simple() const { return is_simple_; }
  bool has_here_document() const { return has_here_document_; }

 private:
  /// A command being read: the outermost one, or one nested in parentheses or backquotes.
  struct Level {
    /// Whether the command's name has been read. After a keyword such as `time` or `for` the state
    /// is `compound`: a command may then begin with no separator.
    enum class Name : std::uint8_t { awaited, seen, compound, unclear };
    bool is_in_a_word = false;  // It is part of a word of the enclosing command, like $(...).
    Name name = Name::awaited;
    bool awaits_target = false;  // The next word is the target of a redirection.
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
  std::string open_;  // Open quotes and brackets, innermost last. 'a' is a ( in arithmetic.
  std::vector<Level> commands_{1};
  bool is_in_dollar_quotes_ = false;
  bool is_simple_ = true;
  bool has_here_document_ = false;
};

}  // namespace ringfence
