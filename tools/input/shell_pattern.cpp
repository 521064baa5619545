#include "tools/input/shell_pattern.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/shell_evaluation.hpp"

namespace ringfence {

static Error takes_one_item() {
  return bad_input(
      "an assignment or a redirection before the command takes one item, and would run or lose the "
      "others; use {1}, or set -- {}");
}

/// Follows the shell's quoting through a line.
class ShellPattern::Scanner {
 public:
  Scanner(const ShellPlaces& places, bool is_beyond_sh)
      : places_(places), is_beyond_sh_(is_beyond_sh) {}

  Quoting quoting() const {
    const char open = open_.empty() ? ' ' : open_.back();
    if (open == '\'') return Quoting::single;
    if (open == '"') return Quoting::twofold;
    if (open == '#') return Quoting::comment;
    return open == 'a' ? Quoting::arithmetic : Quoting::none;
  }
  bool is_in_arithmetic() const {
    return open_.substr(0, open_.find_last_not_of("'\"") + 1).ends_with('a');
  }
  bool takes_escapes() const { return takes_escapes_; }
  bool is_closed() const { return open_.find_first_of("'\"") == std::string::npos; }

  void end_comment_before(std::string_view text) {
    if (text.starts_with('\n') ? open_.ends_with('#')
                               : text.starts_with('`') && open_.ends_with("`#"))
      open_.pop_back();
  }

  /// How many characters at the start of `text` belong together.
  std::size_t advance(std::string_view text) {
    const Quoting now = quoting();
    const char letter = text[0];
    if (now == Quoting::comment) return 1;
    if (letter == '#' && places_.may_start_comment()) return enter("#", 1);
    if (now == Quoting::single) {
      if (letter == '\\' && takes_escapes_) return std::min<std::size_t>(2, text.size());
      takes_escapes_ = takes_escapes_ && letter != '\'';
      if (letter == '\'') open_.pop_back();
      return 1;
    }
    if (letter == '\\') return std::min<std::size_t>(2, text.size());
    if (text.starts_with("<<<")) return 3;
    if (text.starts_with("$((")) return enter("aa", 3);
    if (is_beyond_sh_ && now == Quoting::none) {
      if (text.starts_with("((")) return enter("aa", 2);
      takes_escapes_ = text.starts_with("$'");
      if (takes_escapes_) return enter("'", 2);
    }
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
      const bool closes =
          open_.ends_with('a') || (open_.ends_with('(') && !places_.is_in_a_pattern());
      if (letter == ')' && closes) open_.pop_back();
      if (letter == '#' || text.starts_with("$'")) is_intricate = true;
      if (text.starts_with("<<") && now == Quoting::none) has_here_document = true;
    }
    return 1;
  }

  bool is_intricate = false;
  bool has_here_document = false;

 private:
  std::size_t enter(std::string_view marks, std::size_t length) {
    open_ += marks;
    is_intricate = true;
    return length;
  }

  const ShellPlaces& places_;
  bool is_beyond_sh_;
  bool takes_escapes_ = false;  // Within $'...'.
  std::string open_;  // What is open, the innermost last; 'a' for a bracket in arithmetic.
};

Result<ShellPattern> ShellPattern::parse(std::string_view line, const PatternSyntax& syntax) {
  ShellPattern pattern;
  pattern.evaluates_ = evaluating_word_in(line);
  ShellPlaces places;
  Scanner scanner(places, syntax.is_beyond_sh);
  std::string literal;  // Since the last placeholder.
  std::string in_word;  // Its part since the last break between words.
  bool is_word_open = false;
  const auto end_word = [&](std::string_view at) {
    if (!std::exchange(is_word_open, false)) {
      pattern.rest_ += std::exchange(in_word, {});
      return;
    }
    pattern.words_.back().tail = std::exchange(in_word, {});
    if (at.find_first_of("$`(") == 0) pattern.words_.back().is_whole = false;
  };
  while (!line.empty()) {
    // $NAME is the shell's, whatever -I says.
    const bool is_variable = !syntax.item.empty() && literal.ends_with('$');
    const auto placeholder = is_variable ? std::nullopt : Placeholder::at_start_of(line, syntax);
    scanner.end_comment_before(line);
    const Quoting quoting = scanner.quoting();
    if (pattern.evaluates_.empty()) pattern.evaluates_ = evaluating_syntax_at(line, quoting);
    // Only some versions of /bin/sh know this kind of quote.
    if (!syntax.is_beyond_sh && quoting == Quoting::none && line.starts_with("$'"))
      pattern.evaluates_ = "$'...'";
    const auto token = line.substr(0, placeholder ? placeholder->length : scanner.advance(line));
    line.remove_prefix(token.size());
    if (!placeholder) {
      places.follow(token, scanner.quoting() == Quoting::comment ? Quoting::comment : quoting);
      const bool parts_words = quoting == Quoting::none
                                   ? token.find_first_of(" \t\n;&|<>()`") == 0 || token == "$("
                                   : quoting == Quoting::twofold && (token == "$(" || token == "`");
      if (parts_words) end_word(token);
      (parts_words ? pattern.rest_ : in_word) += token;
      literal += token;
      continue;
    }
    if (scanner.has_here_document) {
      return bad_input(
          "a placeholder cannot follow <<; set a variable first, as in: x={}; cat <<END");
    }
    if (!std::exchange(is_word_open, true)) {
      const bool is_whole = !pattern.rest_.ends_with(')') && !pattern.rest_.ends_with('`');
      pattern.words_.push_back({std::exchange(pattern.rest_, {}), {}, {}, is_whole});
    }
    const bool after_break =
        !literal.empty() && literal.find_last_of(" /.=-:,") + 1 == literal.size();
    const bool before_syntax = line.find_first_of("<>=(") == 0;
    ShellWord& word = pattern.words_.back();
    word.sites.push_back(
        {std::exchange(in_word, {}), *placeholder, quoting, after_break && !before_syntax});
    Site& site = word.sites.back();
    site.place = places.follow_placeholder(quoting);
    if (site.place.is_in_braces && placeholder->part < ItemPart::seq)
      pattern.evaluates_ = "a placeholder in ${...}";
    site.needs_integer = scanner.is_in_arithmetic();
    site.takes_escapes = scanner.takes_escapes();
    site.placeholder.is_alone = word.is_whole && word.sites.size() == 1 && site.before.empty() &&
                                (line.empty() || line.find_first_of(" ;|&") == 0);
    if (scanner.is_in_arithmetic()) word.is_whole = false;
    literal.clear();
  }
  end_word({});
  if (!scanner.is_closed() && !scanner.is_intricate && !scanner.has_here_document) {
    return bad_input("the shell line has a quote that is not closed");
  }
  pattern.uses_variables_ = scanner.is_intricate;
  const std::size_t last = literal.find_last_not_of(" \t");
  const bool ends_command =
      last == std::string::npos ||
      (literal.find_first_of(";&|(\n", last) == last && (last == 0 || literal[last - 1] != '\\'));
  pattern.takes_more_words_ = !ends_command && scanner.quoting() != Quoting::comment;
  return pattern;
}

std::vector<Placeholder> ShellPattern::placeholders() const {
  std::vector<Placeholder> all;
  for (const ShellWord& word : words_) {
    for (const Site& site : word.sites) all.push_back(site.placeholder);
  }
  return all;
}

/// Spells one job's items.
class ShellPattern::Filler {
 public:
  explicit Filler(const ShellPattern& pattern) : pattern_(pattern) {}

  Result<std::string> fill(const ShellWord& word, const Binding& binding) {
    std::string text;
    for (const Site& site : word.sites) {
      std::vector<std::string> spelt;
      for (const std::string& value : site.placeholder.values(binding))
        spelt.push_back(RF_TRY(spell(site, value)));
      if (spelt.size() > 1 && site.place.takes_one_word && site.place.splits_at_blanks)
        return takes_one_item();
      text += site.before + join(spelt, " ");
    }
    return text + word.tail;
  }

  std::string assignments;

 private:
  Result<std::string> spell(const Site& site, const std::string& value) {
    if (site.needs_integer) {
      if (to_number<std::int64_t>(value) || site.placeholder.part == ItemPart::slot) return value;
      return bad_input("the item " + quote(value) +
                       " is no integer, but stands in $((...)) or other arithmetic");
    }
    if (!pattern_.evaluates_.empty() && !is_plain_item(value)) {
      return bad_input("the shell could take the item " + quote(value) +
                       " for code or a pattern, because the line has " +
                       printable(pattern_.evaluates_) +
                       "; do without that, or put the line in a script and pass the item to it");
    }
    const std::string reopen = site.quoting == Quoting::single    ? "'"
                               : site.quoting == Quoting::twofold ? "\""
                                                                  : "";
    const std::string quoted = shell_quote(value);
    const bool is_plain = quoted == value;
    // Bash takes no quotes in a subscript.
    const bool may_be_subscript =
        !pattern_.evaluates_.empty() && (site.before.ends_with('[') || site.before.ends_with('+'));
    if (may_be_subscript && to_number<std::uint64_t>(value)) return value;
    if (is_plain && site.stands_apart && !site.place.is_in_braces) return value;
    if (!pattern_.uses_variables_)
      return reopen + (is_plain ? '\'' + value + '\'' : quoted) + reopen;
    const std::string name = "ringfence_item" + std::to_string(++variables_);
    assignments += name + '=' + quoted + "; ";
    const std::string use = "${" + name + '}';
    return site.quoting == Quoting::twofold
               ? use
               : reopen + '"' + use + '"' + (site.takes_escapes ? "$'" : reopen);
  }

  const ShellPattern& pattern_;
  std::size_t variables_ = 0;
};

Result<std::string> ShellPattern::expand(const Binding& binding, bool repeats_words) const {
  const auto takes_all = [](const Site& site) { return site.placeholder.takes_all_items(); };
  Filler filler(*this);
  std::string line;
  for (const ShellWord& word : words_) {
    line += word.gap;
    if (!repeats_words || std::ranges::none_of(word.sites, takes_all)) {
      line += RF_TRY(filler.fill(word, binding));
      continue;
    }
    if (!word.is_whole) {
      return bad_input(
          "-X cannot repeat a word that holds $(...) or `...`; put that part in a variable first");
    }
    std::vector<std::string> copies;
    for (const Binding& set : binding.unbundled()) copies.push_back(RF_TRY(filler.fill(word, set)));
    if (copies.size() > 1 && word.sites[0].place.takes_one_word) return takes_one_item();
    line += join(copies, " ");
  }
  return filler.assignments + line + rest_;
}

}  // namespace ringfence
