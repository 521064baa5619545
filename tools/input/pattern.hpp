// Text with GNU parallel's placeholders in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

/// What the placeholders stand for in one job.
struct Binding {
  /// The bindings that were bundled into this one.
  std::vector<Binding> unbundled() const;
  /// The cells and items, joined with spaces.
  std::string text() const;

  std::vector<std::string> items;  ///< One from each list, or several such sets in a bundle.
  std::uint64_t seq = 0;
  std::optional<std::size_t> slot;  ///< Unknown until the job starts.
  std::vector<std::string> cells;   ///< The job's row of a sheet.
  std::size_t set_size = 0;         ///< For a bundle (-n, -X), the items per set; otherwise 0.
};

/// How placeholders are spelt.
struct PatternSyntax {
  std::string item;  ///< The text of -I, which is then the only placeholder.
  std::optional<std::vector<std::string>> columns;  ///< Set for a sheet.
  bool is_beyond_sh = false;  ///< The shell is bash or the like, not plain sh.
};

enum class ItemPart : std::uint8_t {
  whole,
  no_extension,
  base,
  directory,
  base_no_extension,
  seq,
  slot
};

struct Placeholder {
  /// The placeholder that `text` starts with, if any.
  static std::optional<Placeholder> at_start_of(std::string_view text, const PatternSyntax& syntax);

  bool takes_all_items() const { return list == 0 && name.empty() && part < ItemPart::seq; }
  /// Returns one value for each list that the placeholder covers.
  std::vector<std::string> values(const Binding& binding) const;
  Status check(std::size_t lists, const PatternSyntax& syntax = {}) const;

  ItemPart part = ItemPart::whole;
  /// The N of {N}. It counts from 1, or from the end if negative; 0 means all lists.
  int list = 0;
  std::size_t length = 0;
  std::string name;                   ///< The NAME of {NAME}.
  std::optional<std::size_t> column;  ///< The index of that column, if the sheet has it.
  bool is_alone = false;              ///< The placeholder is a whole word.
};

/// Literal text, and the placeholder that follows it.
struct Segment {
  std::string literal;
  std::optional<Placeholder> placeholder;
};

/// Normalises a column's name: lower case, trimmed, and with single spaces.
std::string column_name(std::string_view text);

std::vector<Segment> parse_pattern(std::string_view text, const PatternSyntax& syntax);
/// The first placeholder that GNU parallel would fill in but we leave as text, such as {..}.
std::optional<std::string_view> foreign_placeholder(std::string_view text);
/// Fills in a word. Several items become separate words: x{}y with a and b gives `xa` and `by`.
std::vector<std::string> expand_words(const std::vector<Segment>& word, const Binding& binding);
/// For -X: repeats the whole word for each set of a bundle, so x{}y gives `xay` and `xby`.
std::vector<std::string> repeat_word(const std::vector<Segment>& word, const Binding& binding);

}  // namespace ringfence
