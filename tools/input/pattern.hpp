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
  /// Its cells and items, with spaces between.
  std::string text() const;

  std::vector<std::string> items;  ///< One from each list, or several such sets in a bundle.
  std::uint64_t seq = 0;
  std::optional<std::size_t> slot;  ///< Unknown until the job starts.
  std::vector<std::string> cells;   ///< Its row of a sheet.
  std::size_t set_size = 0;         ///< Above 0 for a bundle.
};

/// How placeholders are spelt.
struct PatternSyntax {
  std::string item;                                 ///< If set, this is the only one.
  std::optional<std::vector<std::string>> columns;  ///< Set for a sheet.
  bool is_beyond_sh = false;                        ///< A shell line is for bash or the like.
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
  /// The one that `text` starts with.
  static std::optional<Placeholder> at_start_of(std::string_view text, const PatternSyntax& syntax);

  bool takes_all_items() const { return list == 0 && name.empty() && part < ItemPart::seq; }
  /// One value for each list that it covers.
  std::vector<std::string> values(const Binding& binding) const;
  Status check(std::size_t lists, const PatternSyntax& syntax = {}) const;

  ItemPart part = ItemPart::whole;
  int list = 0;  ///< From 1, or from the end if negative; 0 for all.
  std::size_t length = 0;
  std::string name;                   ///< Of a column.
  std::optional<std::size_t> column;  ///< Unless the sheet lacks it.
  bool is_alone = false;              ///< It is a whole word.
};

/// Literal text, and the placeholder that follows it.
struct Segment {
  std::string literal;
  std::optional<Placeholder> placeholder;
};

/// A column's name, however it was spaced or capitalised.
std::string column_name(std::string_view text);

std::vector<Segment> parse_pattern(std::string_view text, const PatternSyntax& syntax);
/// The first placeholder that GNU parallel would fill in, and that is mere text here.
std::optional<std::string_view> foreign_placeholder(std::string_view text);
/// Items from several lists become separate words.
std::vector<std::string> expand_words(const std::vector<Segment>& word, const Binding& binding);
/// The same, but the whole word is repeated for each set of a bundle.
std::vector<std::string> repeat_word(const std::vector<Segment>& word, const Binding& binding);

}  // namespace ringfence
