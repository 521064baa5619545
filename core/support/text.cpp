#include "core/support/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <numeric>

#include "core/support/fault.hpp"

namespace ringfence {
namespace {

unsigned byte_at(std::string_view text, std::size_t index) {
  return static_cast<unsigned char>(text[index]);
}

std::size_t announced_length(unsigned lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

void append_escape(std::string& out, unsigned byte) {
  constexpr std::string_view kHex = "0123456789abcdef";
  if (byte == '\n') {
    out += "\\n";
  } else if (byte == '\t') {
    out += "\\t";
  } else if (byte == '\r') {
    out += "\\r";
  } else {
    out += {'\\', 'x', kHex[byte >> 4U], kHex[byte & 15U]};
  }
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const unsigned lead = byte_at(text, 0);
  const std::size_t length = announced_length(lead);
  if (length <= 1) return length;
  if (length > text.size()) return 0;
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte_at(text, index) & 0xC0U) != 0x80) return 0;
  }
  const unsigned second = byte_at(text, 1);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool no_character = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || no_character ? 0 : length;
}

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = byte_at(text, 0) < 0x80 ? 1 : utf8_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::size_t utf8_unfinished(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const unsigned byte = byte_at(text, text.size() - back);
    if ((byte & 0xC0U) != 0x80) return announced_length(byte) > back ? back : 0;
  }
  return 0;
}

char32_t code_point_of(std::string_view character) {
  char32_t code = byte_at(character, 0) & (0x7FU >> character.size());
  for (std::size_t index = 1; index < character.size(); ++index)
    code = code << 6U | (byte_at(character, index) & 0x3FU);
  return code;
}

std::optional<char32_t> invisible_character(std::string_view text) {
  const std::size_t length = utf8_length(text);
  if (length < 2) return std::nullopt;
  const char32_t code = code_point_of(text.substr(0, length));
  // U+200C and U+200D, the joiners, are left out: Persian, Indic scripts and emoji need them.
  constexpr std::array<std::pair<char32_t, char32_t>, 9> kRanges{{{0x61C, 0x61C},
                                                                  {0x180E, 0x180E},
                                                                  {0x200B, 0x200B},
                                                                  {0x200E, 0x200F},
                                                                  {0x2028, 0x202E},
                                                                  {0x2060, 0x206F},
                                                                  {0xFEFF, 0xFEFF},
                                                                  {0xFFF9, 0xFFFB},
                                                                  {0xE0000, 0xE007F}}};
  for (const auto& [first, last] : kRanges) {
    if (code >= first && code <= last) return code;
  }
  return std::nullopt;
}

std::string unicode_escape(char32_t code) {
  if (code > 0xFFFF)
    return unicode_escape(0xD7C0 + (code >> 10U)) + unicode_escape(0xDC00 + (code & 0x3FFU));
  constexpr std::string_view kHex = "0123456789abcdef";
  return {'\\',
          'u',
          kHex[code >> 12U],
          kHex[code >> 8U & 15U],
          kHex[code >> 4U & 15U],
          kHex[code & 15U]};
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::vector<std::string_view> split_all(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

static std::string shift_letters(std::string_view text, char from, char to) {
  std::string shifted(text);
  for (char& letter : shifted) {
    if (letter >= from && letter < from + 26) letter = static_cast<char>(letter - from + to);
  }
  return shifted;
}

std::string_view value_named(std::string_view text, std::string_view name, char separator) {
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t at = line.find(separator);
    if (at != std::string_view::npos && trim(line.substr(0, at)) == name)
      return trim(line.substr(at + 1));
  }
  return {};
}

bool is_among(std::string_view word, std::string_view list) {
  for (std::size_t at = list.find(word); !word.empty() && at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && std::min(list.find(' ', at), list.size()) == end)
      return true;
  }
  return false;
}

std::string lower_case(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string upper_case(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string joined;
  for (const std::string& word : words) {
    if (&word != words.data()) joined += separator;
    joined += word;
  }
  return joined;
}

std::string printable(std::string_view text, std::string_view keep) {
  std::string out;
  while (!text.empty()) {
    const unsigned lead = byte_at(text, 0);
    const std::size_t length = utf8_length(text);
    const bool c0 = (lead < 0x20 || lead == 0x7F) && keep.find(text[0]) == std::string_view::npos;
    const bool c1 = length == 2 && lead == 0xC2 && byte_at(text, 1) < 0xA0;
    // U+FFFE and U+FFFF are not characters, and XML forbids them.
    const bool unassigned = text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF");
    if (length == 0 || c0 || c1 || unassigned) {
      append_escape(out, lead);
      text.remove_prefix(1);
    } else {
      const auto invisible = invisible_character(text);
      out += invisible ? unicode_escape(*invisible) : std::string(text.substr(0, length));
      text.remove_prefix(length);
    }
  }
  return out;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  if (text.size() <= kLongest) return "'" + printable(text) + "'";
  text = text.substr(0, kLongest);
  text.remove_suffix(utf8_unfinished(text));
  return "'" + printable(text) + "...'";
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) {
    if (letter == '\'') {
      quoted += "'\\''";
    } else {
      quoted += letter;
    }
  }
  return quoted + "'";
}

std::string shell_join(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  quoted.reserve(words.size());
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::optional<std::string_view> near_miss(std::string_view word,
                                          std::span<const std::string_view> candidates) {
  const std::string lower = lower_case(word.substr(0, 64));
  constexpr std::size_t kTooFar = 1000;
  const auto cost = [&](std::string_view candidate) -> std::size_t {
    const std::size_t distance = edit_distance(lower, candidate);
    const bool is_shuffled = distance == 2 && std::ranges::is_permutation(lower, candidate);
    if (distance == 0 || is_shuffled || (distance == 1 && candidate.size() > 3)) return distance;
    // "mem" and "memory_limit" both mean "memory", however far they are in edits.
    const bool goes_on = lower.starts_with(candidate) &&
                         lower.find_first_of("-_s", candidate.size()) == candidate.size();
    if (goes_on || (lower.size() >= 3 && candidate.starts_with(lower))) return 2 + distance;
    return distance == 2 && lower.size() >= 7 ? distance : kTooFar;
  };
  const auto best = std::ranges::min_element(candidates, {}, cost);
  if (best == candidates.end() || cost(*best) == kTooFar) return std::nullopt;
  return *best;
}

std::string guess_among(std::string_view word, std::span<const std::string_view> candidates) {
  if (const auto guess = near_miss(word, candidates)) return "did you mean " + quote(*guess) + '?';
  return "there are: " + join(std::vector<std::string>(candidates.begin(), candidates.end()), ", ");
}

Error bad_input(std::string message) { return Fault{Stage::input, EINVAL, std::move(message)}; }

Error within(std::string_view context, Error error) {
  error.message = std::string(context) + ": " + error.message;
  return error;
}

}  // namespace ringfence
