#include "tools/input/shell_pattern.hpp"

#include "core/support/text.hpp"

namespace ringfence {

/// Follows the shell's quoting through a line.
class ShellPattern::Scanner {
 public:
  Quoting quoting() const {
    const char open = open_.empty() ? ' ' : open_.back();
    if (open == '\'') return Quoting::single;
    if (open == '"') return Quoting::twofold;
    return open == 'a' ? Quoting::arithmetic : Quoting::none;
  }
  bool is_closed() const { return open_.find_first_of("'\"") == std::string::npos; }

  /// How many characters at the start of `text` belong together.
  std::size_t advance(std::string_view text) {
    const Quoting now = quoting();
    const char letter = text[0];
    if (now == Quoting::single) {
      if (letter == '\'') open_.pop_back();
      return 1;
    }
    if (letter == '\\') return std::min<std::size_t>(2, text.size());
    if (text.starts_with("$((")) return enter("aa", 3);
    if (text.starts_with("$(")) return enter("(", 2);
    // ${1} is the shell's own.
    if (text.starts_with("${") || text.starts_with("$#")) return enter("", 2);
    if (letter == '`' || letter == '"' || (letter == '\'' && now != Quoting::twofold)) {
      is_intricate = is_intricate || letter == '`';
      if (open_.ends_with(letter)) {
        open_.pop_back();
      } else {
        open_ += letter;
      }
    } else if (now != Quoting::twofold) {
      if (letter == '(') open_ += now == Quoting::arithmetic ? 'a' : '(';
      if (letter == ')' && (open_.ends_with('(') || open_.ends_with('a'))) open_.pop_back();
      if (letter == '#' || text.starts_with("$'")) is_intricate = true;
      if (text.starts_with(" #")) has_comment = true;
      if (text.starts_with("<<") && now == Quoting::none) has_here_document = true;
    }
    return 1;
  }

  bool is_intricate = false;
  bool has_comment = false;
  bool has_here_document = false;

 private:
  std::size_t enter(std::string_view marks, std::size_t length) {
    open_ += marks;
    is_intricate = true;
    return length;
  }

  std::string open_;  // What is open, the innermost last; 'a' for a bracket in arithmetic.
};

Result<ShellPattern> ShellPattern::parse(std::string_view line) {
  ShellPattern pattern;
  Scanner scanner;
  while (!line.empty()) {
    const auto placeholder = Placeholder::at_start_of(line);
    const std::size_t length = placeholder ? placeholder->length : scanner.advance(line);
    if (!placeholder) pattern.rest_ += line.substr(0, length);
    line.remove_prefix(length);
    if (!placeholder) continue;
    if (scanner.has_here_document) {
      return bad_input(
          "a placeholder cannot follow <<; set a variable first, as in: x={}; cat <<END");
    }
    const bool after_break =
        pattern.rest_.find_last_of(" /.=-:,") + 1 == pattern.rest_.size() && !pattern.rest_.empty();
    const bool before_syntax = line.find_first_of("<>=(") == 0;
    pattern.sites_.push_back({std::exchange(pattern.rest_, {}), *placeholder, scanner.quoting(),
                              after_break && !before_syntax});
  }
  if (!scanner.is_closed() && !scanner.is_intricate && !scanner.has_here_document) {
    return bad_input("the shell line has a quote that is not closed");
  }
  pattern.uses_variables_ = scanner.is_intricate;
  const std::size_t last = pattern.rest_.find_last_not_of(" \t");
  const bool ends_command =
      last == std::string::npos || (pattern.rest_.find_first_of(";&|(\n", last) == last &&
                                    (last == 0 || pattern.rest_[last - 1] != '\\'));
  pattern.takes_more_words_ = !ends_command && !scanner.has_comment;
  return pattern;
}

std::vector<Placeholder> ShellPattern::placeholders() const {
  std::vector<Placeholder> all;
  for (const Site& site : sites_) all.push_back(site.placeholder);
  return all;
}

Result<std::string> ShellPattern::expand(const Binding& binding) const {
  std::string assignments;
  std::string line;
  std::size_t variables = 0;
  for (const Site& site : sites_) {
    const std::string_view reopen = site.quoting == Quoting::single    ? "'"
                                    : site.quoting == Quoting::twofold ? "\""
                                                                       : "";
    std::vector<std::string> words;
    for (const std::string& value : site.placeholder.values(binding)) {
      std::string quoted = shell_quote(value);
      const bool is_plain = quoted == value;
      if (site.quoting == Quoting::arithmetic) {
        if (!to_number<std::int64_t>(value) && site.placeholder.part != ItemPart::slot) {
          return bad_input("the item " + quote(value) + " is no integer, but stands in $((...))");
        }
        words.push_back(value);
      } else if (is_plain && site.stands_apart) {
        words.push_back(value);
      } else if (uses_variables_) {
        const std::string name = "ringfence_item" + std::to_string(++variables);
        ((assignments += name) += '=').append(quoted).append("; ");
        const std::string use = "${" + name + '}';
        words.push_back(site.quoting == Quoting::twofold
                            ? use
                            : std::string(reopen).append('"' + use + '"').append(reopen));
      } else {
        if (is_plain) quoted = '\'' + value + '\'';
        words.push_back(std::string(reopen).append(quoted).append(reopen));
      }
    }
    line += site.before + join(words, " ");
  }
  return assignments + line + rest_;
}

}  // namespace ringfence
