#include "tools/input/pattern.hpp"

#include <algorithm>
#include <array>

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

std::string_view folder_of(std::string_view item) {
  item = without_last_slashes(item);
  if (item.find('/') == std::string_view::npos) return ".";
  return without_last_slashes(parent_path(item));
}

std::string_view part_of(std::string_view item, ItemPart part) {
  if (part == ItemPart::folder) return folder_of(item);
  if (part == ItemPart::base || part == ItemPart::base_no_extension) item = last_name(item);
  return part == ItemPart::whole || part == ItemPart::base ? item : without_extension(item);
}

}  // namespace

std::optional<Placeholder> Placeholder::at_start_of(std::string_view text) {
  const std::size_t close =
      text.starts_with('{') ? text.substr(0, 12).find('}') : std::string::npos;
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view inside = text.substr(1, close - 1);
  const std::size_t digits = std::min(inside.find_first_not_of("-0123456789"), inside.size());
  const auto* spelling = std::ranges::find(kSpellings, inside.substr(digits));
  const int list = to_number<int>(inside.substr(0, digits)).value_or(0);
  if (spelling == kSpellings.end()) return std::nullopt;
  const auto part = static_cast<ItemPart>(spelling - kSpellings.begin());
  if (digits > 0 && (list == 0 || part >= ItemPart::seq)) return std::nullopt;
  return Placeholder{part, list, close + 1};
}

std::vector<std::string> Placeholder::values(const Binding& binding) const {
  if (part == ItemPart::seq) return {std::to_string(binding.seq)};
  if (part == ItemPart::slot) return {binding.slot ? std::to_string(*binding.slot) : "%"};
  std::span<const std::string> items = binding.items;
  if (list > 0) items = items.subspan(static_cast<std::size_t>(list - 1), 1);
  if (list < 0) items = items.last(static_cast<std::size_t>(-list)).first(1);
  std::vector<std::string> found;
  for (const std::string& item : items) found.emplace_back(part_of(item, part));
  return found;
}

Status Placeholder::check(std::size_t lists) const {
  if (static_cast<std::size_t>(std::abs(list)) <= lists) return Ok{};
  return bad_input("{" + std::to_string(list) +
                   "} names a list that is not there; the template has " + std::to_string(lists) +
                   ". To pass such text on, put it in a script");
}

std::vector<Segment> parse_pattern(std::string_view text) {
  std::vector<Segment> segments(1);
  while (!text.empty()) {
    if (const auto placeholder = Placeholder::at_start_of(text)) {
      segments.back().placeholder = placeholder;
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
    // That is the shell's.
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

std::vector<std::string> expand_words(std::string_view text, const Binding& binding) {
  std::vector<std::string> words(1);
  for (const auto& [literal, placeholder] : parse_pattern(text)) {
    words.back() += literal;
    if (!placeholder) continue;
    const auto values = placeholder->values(binding);
    words.back() += values[0];
    words.insert(words.end(), values.begin() + 1, values.end());
  }
  return words;
}

std::string expand_text(std::string_view text, const Binding& binding) {
  return join(expand_words(text, binding), " ");
}

}  // namespace ringfence
