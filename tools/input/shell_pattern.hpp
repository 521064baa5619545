#pragma once

#include <string>
#include <vector>

#include "core/support/shell_scanner.hpp"
#include "tools/input/pattern.hpp"

namespace ringfence {

/// A shell line with placeholders. Items are quoted so that they cannot run as code.
class ShellPattern {
 public:
  static Result<ShellPattern> parse(std::string_view line, const PatternSyntax& syntax = {});

  /// With `repeats_words`, each set of a bundle gets a whole word of its own.
  Result<std::string> expand(const Binding& binding, bool repeats_words = false) const;
  std::vector<Placeholder> placeholders() const;
  /// Whether a word put after the line would be an argument, and not a command or a comment.
  bool takes_more_words() const { return takes_more_words_; }

 private:
  struct Site {
    std::string before;
    Placeholder placeholder;
    Quoting quoting = Quoting::none;
    bool stands_apart = false;  // An unquoted word here cannot merge with nearby syntax.
    bool needs_integer = false;
    bool is_in_dollar_quotes = false;
    bool takes_one_word = false;  // A second word here would be run as the command.
    bool splits_at_blanks = false;
  };
  /// A shell word that contains placeholders.
  struct FilledWord {
    std::string gap;  // The text between the previous such word and this one.
    std::vector<Site> sites;
    std::string tail;
    bool is_whole = true;  // False if the word may continue in a $(...), or is in arithmetic.
  };
  class Parser;
  class Filler;

  std::vector<FilledWord> words_;
  std::string rest_;
  std::string evaluates_;  // If not empty, the construct that forces every item to be plain.
  bool takes_more_words_ = true;
  // If the line is too complex to be sure of its quoting, items are passed in variables. A parsing
  // mistake could then split an item, but never run it.
  bool uses_variables_ = false;
};

}  // namespace ringfence
