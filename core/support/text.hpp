#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The length of the valid UTF-8 character that `text` starts with, or 0.
std::size_t utf8_length(std::string_view text);
bool is_utf8(std::string_view text);
/// How many code points UTF-8 text has.
std::size_t characters_in(std::string_view text);
/// How many bytes at the end begin a character that is still incomplete.
std::size_t utf8_unfinished(std::string_view text);
/// Decodes one valid UTF-8 character of two or more bytes.
char32_t code_point_of(std::string_view character);
/// The first character of `text`, if it is invisible or changes how its neighbours are displayed.
std::optional<char32_t> invisible_character(std::string_view text);
/// The character as a JSON \u escape, or as a surrogate pair of them.
std::string unicode_escape(char32_t code);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

std::string_view trim(std::string_view text);
/// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
/// As `split`, but keeps the empty pieces, so there is at least one piece.
std::vector<std::string_view> split_all(std::string_view text, char separator);
/// What follows `separator` in the first line that has `name` before it.
std::string_view value_named(std::string_view text, std::string_view name, char separator);
/// Whether `word` is one of the words in `list`, which are separated by spaces.
bool is_among(std::string_view word, std::string_view list);
/// These two change only ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string join(std::span<const std::string> words, std::string_view separator);

/// Escapes invalid UTF-8, and invisible and control characters except those in `keep`.
std::string printable(std::string_view text, std::string_view keep = {});
/// A short, printable form of a user's text for a message, in quotes.
std::string quote(std::string_view text);
/// Quotes `word` so that /bin/sh reads it as one word, whatever it contains.
std::string shell_quote(std::string_view word);
std::string shell_join(std::span<const std::string> words);

/// The candidate that `word` could be a typo or an abbreviation of.
std::optional<std::string_view> near_miss(std::string_view word,
                                          std::span<const std::string_view> candidates);
/// Text for an error message: "did you mean ...?", or else a list of all the candidates.
std::string guess_among(std::string_view word, std::span<const std::string_view> candidates);

/// Parses a number. Empty unless all of `text` is the number.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// An error in what the user supplied.
Error bad_input(std::string message);
/// The same error, with `context` before its message.
Error within(std::string_view context, Error error);

}  // namespace ringfence
