#include "tools/input/pattern.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

// In the order of `ItemPart`.
constexpr std::array<std::string_view, 7> kSpellings{"", ".", "/", "//", "/.", "#", "%"};

std::string_view without_extension(std::string_view item) {
  const std::size_t mark = item.find_last_of("./");
  return mark != std::string_view::npos && item[mark] == '.' ? item.substr(0, mark) : item;
}

std::string_view without_last_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

std::string_view directory_of(std::string_view item) {
  item = without_last_slashes(item);
  if (item.find('/') == std::string_view::npos) return ".";
  return without_last_slashes(parent_path(item));
}

std::string_view part_of(std::string_view item, ItemPart part) {
  if (part == ItemPart::directory) return directory_of(item);
  if (part == ItemPart::base || part == ItemPart::base_no_extension) item = last_name(item);
  return part == ItemPart::whole || part == ItemPart::base ? item : without_extension(item);
}

std::optional<Placeholder> by_position(std::string_view inside) {
  const std::size_t digits = std::min(inside.find_first_not_of("-0123456789"), inside.size());
  const auto* spelling = std::ranges::find(kSpellings, inside.substr(digits));
  const int list = to_number<int>(inside.substr(0, digits)).value_or(0);
  if (inside.size() > 10 || spelling == kSpellings.end()) return std::nullopt;
  const auto part = static_cast<ItemPart>(spelling - kSpellings.begin());
  if (digits > 0 && (list == 0 || part >= ItemPart::seq)) return std::nullopt;
  return Placeholder{part, list, inside.size() + 2};
}

/// Tells a misspelt column name from other text in braces, such as awk code or JSON.
bool looks_like_a_name(std::string_view text) {
  const auto is_letter = [](unsigned char each) {
    return std::isalpha(each) != 0 || each == '_' || each >= 0x80;
  };
  const auto may_follow = [&](unsigned char each) {
    return is_letter(each) || std::isdigit(each) != 0 ||
           std::string_view(" -.()").find(static_cast<char>(each)) != std::string_view::npos;
  };
  return is_letter(static_cast<unsigned char>(text[0])) &&
         text.find("..") == std::string_view::npos && std::ranges::all_of(text, may_follow);
}

std::optional<Placeholder> by_name(std::string_view inside,
                                   const std::vector<std::string>& columns) {
  std::optional<Placeholder> unknown;
  for (std::size_t part = 0; part < static_cast<std::size_t>(ItemPart::seq); ++part) {
    if (!inside.ends_with(kSpellings.at(part))) continue;
    const std::string_view name = inside.substr(0, inside.size() - kSpellings.at(part).size());
    if (name.empty() || trim(name) != name) continue;
    Placeholder found{static_cast<ItemPart>(part), 0, inside.size() + 2, column_name(name)};
    if (const auto column = std::ranges::find(columns, found.name); column != columns.end()) {
      found.column = column - columns.begin();
      return found;
    }
    if (looks_like_a_name(name)) unknown = found;
  }
  return unknown;
}

}  // namespace

std::vector<Binding> Binding::unbundled() const {
  if (set_size == 0) return {*this};
  std::vector<Binding> sets;
  for (std::span rest = items; !rest.empty(); rest = rest.subspan(set_size)) {
    const auto set = rest.first(set_size);
    sets.push_back({{set.begin(), set.end()}, seq, slot});
  }
  return sets;
}

std::string Binding::text() const {
  return (cells.empty() || cells == items ? "" : join(cells, " ") + ' ') + join(items, " ");
}

std::string column_name(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  std::string name;
  while (!text.empty()) {
    const bool is_wide = text.starts_with(kNoBreakSpace);
    const bool is_space = is_wide || trim(text.substr(0, 1)).empty();
    if (!is_space || !name.ends_with(' ')) name += is_space ? ' ' : text[0];
    text.remove_prefix(is_wide ? kNoBreakSpace.size() : 1);
  }
  return lower_case(trim(name));
}

std::optional<Placeholder> Placeholder::at_start_of(std::string_view text,
                                                    const PatternSyntax& syntax) {
  constexpr std::size_t kLongest = 256;
  if (!syntax.item.empty()) {
    if (!text.starts_with(syntax.item)) return std::nullopt;
    return Placeholder{ItemPart::whole, 0, syntax.item.size()};
  }
  const std::size_t close =
      text.starts_with('{') ? text.substr(0, kLongest).find('}') : std::string::npos;
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view inside = text.substr(1, close - 1);
  const auto named = syntax.columns ? by_name(inside, *syntax.columns) : std::nullopt;
  return named ? named : by_position(inside);
}

std::vector<std::string> Placeholder::values(const Binding& binding) const {
  if (part == ItemPart::seq) return {std::to_string(binding.seq)};
  if (part == ItemPart::slot) return {binding.slot ? std::to_string(*binding.slot) : "%"};
  std::span<const std::string> items = binding.items;
  // The last bundle may be short.
  if (static_cast<std::size_t>(std::abs(list)) > items.size()) return {};
  if (list > 0) items = items.subspan(static_cast<std::size_t>(list - 1), 1);
  if (list < 0) items = items.last(static_cast<std::size_t>(-list)).first(1);
  if (column) items = std::span(binding.cells).subspan(*column, 1);
  std::vector<std::string> found;
  for (const std::string& item : items) found.emplace_back(part_of(item, part));
  return found;
}

Status Placeholder::check(std::size_t lists, const PatternSyntax& syntax) const {
  if (!name.empty() && !column) {
    return bad_input("the sheet has no column " + quote(name) + "; it has {" +
                     join(*syntax.columns, "} {") +
                     "}. To pass braces to the program, put a space after the opening one");
  }
  if (static_cast<std::size_t>(std::abs(list)) <= lists) return Ok{};
  return bad_input(
      "{" + std::to_string(list) + "} names a list that is not there; the template has " +
      std::to_string(lists) +
      ". To pass such braces to the program, choose another placeholder with -I, as in -I @@");
}

std::vector<Segment> parse_pattern(std::string_view text, const PatternSyntax& syntax) {
  std::vector<Segment> segments(1);
  const std::size_t length = text.size();
  while (!text.empty()) {
    const auto placeholder = Placeholder::at_start_of(text, syntax);
    // ${NAME} is a shell variable, not a column.
    if (placeholder && (placeholder->name.empty() || !segments.back().literal.ends_with('$'))) {
      segments.back().placeholder = placeholder;
      segments.back().placeholder->is_alone = placeholder->length == length;
      segments.emplace_back();
      text.remove_prefix(placeholder->length);
    } else {
      segments.back().literal += text[0];
      text.remove_prefix(1);
    }
  }
  return segments;
}

std::optional<std::string_view> foreign_placeholder(std::string_view text) {
  constexpr std::array<std::string_view, 12> kOfPlus{
      "..", "...", "/..", "/...", "+/", "+.", "+..", "+...", "##", "0#", "0%", "choose_k"};
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    // ${...} is shell syntax.
    if (at > 0 && text[at - 1] == '$') continue;
    const std::size_t kind = std::min(text.find_first_not_of("123456789", at + 1), text.size());
    const bool is_perl = text.substr(kind).starts_with('=');
    const std::size_t end = is_perl ? text.find("=}", kind + 1) : text.find('}', kind);
    if (end == std::string_view::npos) continue;
    if (is_perl) return text.substr(at, end + 2 - at);
    if (std::ranges::count(kOfPlus, text.substr(kind, end - kind)) > 0)
      return text.substr(at, end + 1 - at);
  }
  return std::nullopt;
}

std::vector<std::string> expand_words(const std::vector<Segment>& word, const Binding& binding) {
  std::vector<std::string> words(1);
  bool has_value = word.size() == 1;
  for (const auto& [literal, placeholder] : word) {
    words.back() += literal;
    const auto values = placeholder ? placeholder->values(binding) : std::vector<std::string>();
    if (values.empty()) continue;
    has_value = true;
    words.back() += values[0];
    words.insert(words.end(), values.begin() + 1, values.end());
  }
  if (!has_value && words[0].empty()) words.clear();
  return words;
}

std::vector<std::string> repeat_word(const std::vector<Segment>& word, const Binding& binding) {
  const auto takes_all = [](const Segment& each) {
    return each.placeholder && each.placeholder->takes_all_items();
  };
  if (std::ranges::none_of(word, takes_all)) return expand_words(word, binding);
  std::vector<std::string> words;
  for (const Binding& set : binding.unbundled()) {
    for (std::string& made : expand_words(word, set)) words.push_back(std::move(made));
  }
  return words;
}

}  // namespace ringfence
