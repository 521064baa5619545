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
  std::vector<std::string> items;  ///< One from each list.
  std::uint64_t seq = 0;
  std::optional<std::size_t> slot;  ///< Unknown until the job starts.
};

enum class ItemPart : std::uint8_t {
  whole,
  no_extension,
  base,
  folder,
  base_no_extension,
  seq,
  slot
};

struct Placeholder {
  /// The one that `text` starts with.
  static std::optional<Placeholder> at_start_of(std::string_view text);

  /// One value for each list that it covers.
  std::vector<std::string> values(const Binding& binding) const;
  Status check(std::size_t lists) const;

  ItemPart part = ItemPart::whole;
  int list = 0;  ///< From 1, or from the end if negative; 0 for all.
  std::size_t length = 0;
};

/// Literal text, and the placeholder that follows it.
struct Segment {
  std::string literal;
  std::optional<Placeholder> placeholder;
};

std::vector<Segment> parse_pattern(std::string_view text);
/// The first placeholder that GNU parallel would fill in, and that is mere text here.
std::optional<std::string_view> foreign_placeholder(std::string_view text);
/// Items from several lists become separate words.
std::vector<std::string> expand_words(std::string_view text, const Binding& binding);
/// Items from several lists are joined by spaces.
std::string expand_text(std::string_view text, const Binding& binding);

}  // namespace ringfence
