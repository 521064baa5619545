#pragma once

#include <string>
#include <vector>

#include "core/support/shell_scanner.hpp"
#include "tools/input/pattern.hpp"

namespace ringfence {

/// A shell line with placeholders. An item stays data wherever in the line it is put.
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
    bool stands_apart = false;  // A plain word here cannot merge with the syntax around it.
    bool needs_integer = false;
    bool is_in_dollar_quotes = false;
    bool takes_one_word = false;  // A second would be run as the command.
    bool splits_at_blanks = false;
  };
  /// One word of the shell's that has placeholders.
  struct FilledWord {
    std::string gap;  // Since the last.
    std::vector<Site> sites;
    std::string tail;
    bool is_whole = true;  // Not so if it may go on in a $(...), or lies in arithmetic.
  };
  class Parser;
  class Filler;

  std::vector<FilledWord> words_;
  std::string rest_;
  std::string evaluates_;  // A construct of the line's because of which every item must be plain.
  bool takes_more_words_ = true;
  // Where the quoting is hard to be sure of, items go in variables. A mistake could then split an
  // item, but never run it.
  bool uses_variables_ = false;
};

}  // namespace ringfence
