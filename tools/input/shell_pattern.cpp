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

/// Collects a line's words, token by token.
class ShellPattern::Parser {
 public:
  explicit Parser(const PatternSyntax& syntax)
      : syntax_(syntax), scanner_(syntax.is_beyond_sh ? ShellDialect::bash : ShellDialect::sh) {}

  Result<ShellPattern> parse(std::string_view line) {
    pattern_.evaluates_ = evaluating_word_in(line);
    while (!line.empty()) {
      const Quoting quoting = scanner_.quoting();
      if (pattern_.evaluates_.empty()) pattern_.evaluates_ = evaluating_syntax_at(line, quoting);
      // Only some versions of /bin/sh know this kind of quote.
      if (!syntax_.is_beyond_sh && quoting == Quoting::none && line.starts_with("$'"))
        pattern_.evaluates_ = "$'...'";
      // $NAME is a shell variable, even if -I makes NAME the placeholder.
      const bool is_variable = !syntax_.item.empty() && literal_.ends_with('$');
      if (const auto found = is_variable ? std::nullopt : Placeholder::at_start_of(line, syntax_)) {
        line.remove_prefix(found->length);
        RF_CHECK(add_placeholder(*found, line));
      } else {
        add_token(scanner_.take(line));
      }
    }
    end_word();
    if (scanner_.has_open_quote() && scanner_.is_simple() && !scanner_.has_here_document())
      return bad_input("the shell line has a quote that is not closed");
    pattern_.uses_variables_ = !scanner_.is_simple();
    pattern_.takes_more_words_ = !ends_command() && scanner_.quoting() != Quoting::comment;
    return std::move(pattern_);
  }

 private:
  void add_token(const ShellToken& token) {
    if (is_word_open_ && token.ends_word() && token.text.find_first_of("$`(") == 0)
      pattern_.words_.back().is_whole = false;
    if (token.ends_word()) end_word();
    (token.ends_word() ? pattern_.rest_ : in_word_) += token.text;
    literal_ += token.text;
  }

  void end_word() {
    (std::exchange(is_word_open_, false) ? pattern_.words_.back().tail : pattern_.rest_) +=
        std::exchange(in_word_, {});
  }

  Status add_placeholder(Placeholder placeholder, std::string_view after) {
    if (scanner_.has_here_document())
      return bad_input(
          "a placeholder cannot follow <<; set a variable first, as in: x={}; cat <<END");
    if (!std::exchange(is_word_open_, true)) {
      const bool is_whole = !pattern_.rest_.ends_with(')') && !pattern_.rest_.ends_with('`');
      pattern_.words_.push_back({std::exchange(pattern_.rest_, {}), {}, {}, is_whole});
    }
    FilledWord& word = pattern_.words_.back();
    placeholder.is_alone = word.is_whole && word.sites.empty() && in_word_.empty() &&
                           (after.empty() || after.find_first_of(" ;|&") == 0);
    if (scanner_.is_in_braces() && placeholder.part < ItemPart::seq)
      pattern_.evaluates_ = "a placeholder in ${...}";
    const bool follows_break =
        !literal_.empty() && literal_.find_last_of(" /.=-:,") + 1 == literal_.size();
    scanner_.pass_value();
    word.sites.push_back(
        {.before = std::exchange(in_word_, {}),
         .placeholder = std::move(placeholder),
         .quoting = scanner_.quoting(),
         .stands_apart =
             follows_break && after.find_first_of("<>=(") != 0 && !scanner_.is_in_braces(),
         .needs_integer = scanner_.is_in_arithmetic(),
         .is_in_dollar_quotes = scanner_.is_in_dollar_quotes(),
         .takes_one_word = scanner_.is_before_command(),
         .splits_at_blanks = scanner_.quoting() == Quoting::none && !scanner_.is_in_own_braces()});
    if (scanner_.is_in_arithmetic()) word.is_whole = false;
    literal_.clear();
    return Ok{};
  }

  bool ends_command() const {
    const std::size_t last = literal_.find_last_not_of(" \t");
    return last == std::string::npos || (literal_.find_first_of(";&|(\n", last) == last &&
                                         (last == 0 || literal_[last - 1] != '\\'));
  }

  const PatternSyntax& syntax_;
  ShellScanner scanner_;
  ShellPattern pattern_;
  std::string literal_;  // The text since the last placeholder.
  std::string in_word_;  // The part of `literal_` that is in the current word.
  bool is_word_open_ = false;
};

Result<ShellPattern> ShellPattern::parse(std::string_view line, const PatternSyntax& syntax) {
  return Parser(syntax).parse(line);
}

std::vector<Placeholder> ShellPattern::placeholders() const {
  std::vector<Placeholder> all;
  for (const FilledWord& word : words_) {
    for (const Site& site : word.sites) all.push_back(site.placeholder);
  }
  return all;
}

/// Quotes one job's items for the places in the line where they go.
class ShellPattern::Filler {
 public:
  explicit Filler(const ShellPattern& pattern) : pattern_(pattern) {}

  Result<std::string> fill(const FilledWord& word, const Binding& binding) {
    std::string text;
    for (const Site& site : word.sites) {
      std::vector<std::string> spelt;
      for (const std::string& value : site.placeholder.values(binding))
        spelt.push_back(RF_TRY(spell(site, value)));
      if (spelt.size() > 1 && site.takes_one_word && site.splits_at_blanks) return takes_one_item();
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
                       " is not an integer, but is used in $((...)) or other arithmetic");
    }
    if (!pattern_.evaluates_.empty() && !is_plain_item(value)) {
      return bad_input("the shell could take the item " + quote(value) +
                       " for code or a pattern, because the line has " +
                       printable(pattern_.evaluates_) +
                       "; do without that, or put the line in a script and pass the item to it");
    }
    const std::string reopen = site.quoting == Quoting::single_quotes   ? "'"
                               : site.quoting == Quoting::double_quotes ? "\""
                                                                        : "";
    const std::string quoted = shell_quote(value);
    const bool is_plain = quoted == value;
    // Bash does not accept quotes in an array subscript.
    const bool may_be_subscript =
        !pattern_.evaluates_.empty() && (site.before.ends_with('[') || site.before.ends_with('+'));
    if (may_be_subscript && to_number<std::uint64_t>(value)) return value;
    if (is_plain && site.stands_apart) return value;
    if (!pattern_.uses_variables_)
      return reopen + (is_plain ? '\'' + value + '\'' : quoted) + reopen;
    const std::string name = "ringfence_item" + std::to_string(++variables_);
    assignments += name + '=' + quoted + "; ";
    const std::string use = "${" + name + '}';
    return site.quoting == Quoting::double_quotes
               ? use
               : reopen + '"' + use + '"' + (site.is_in_dollar_quotes ? "$'" : reopen);
  }

  const ShellPattern& pattern_;
  std::size_t variables_ = 0;
};

Result<std::string> ShellPattern::expand(const Binding& binding, bool repeats_words) const {
  const auto takes_all = [](const Site& site) { return site.placeholder.takes_all_items(); };
  Filler filler(*this);
  std::string line;
  for (const FilledWord& word : words_) {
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
    if (copies.size() > 1 && word.sites[0].takes_one_word) return takes_one_item();
    line += join(copies, " ");
  }
  return filler.assignments + line + rest_;
}

}  // namespace ringfence
