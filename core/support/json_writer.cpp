#include "core/support/json_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_plain(char letter) {
  return letter >= 0x20 && letter < 0x7F && letter != '"' && letter != '\\';
}

/// The letter that follows the backslash, or 0 if the character has no short escape.
char short_escape(char letter) {
  if (letter == '"' || letter == '\\') return letter;
  if (letter == '\n') return 'n';
  return letter == '\t' ? 't' : '\0';
}

/// Moves the start of `text` to `out`, for as long as it is ASCII that needs at most a short
/// escape. It goes through a buffer, since a job's output may have an escape in every other byte.
void move_ascii(std::string_view& text, std::string& out) {
  std::array<char, 1024> buffer;  // NOLINT(*-member-init): only the filled part is read
  char* end = buffer.data();
  for (; !text.empty(); text.remove_prefix(1)) {
    if (end + 2 > buffer.data() + buffer.size())
      out.append(buffer.data(), std::exchange(end, buffer.data()));
    if (is_plain(text[0])) {
      *end++ = text[0];
    } else if (const char letter = short_escape(text[0]); letter != 0) {
      *end++ = '\\';
      *end++ = letter;
    } else {
      break;
    }
  }
  out.append(buffer.data(), end);
}

}  // namespace

void JsonWriter::separate() {
  if (std::exchange(after_value_, false)) out_ += ',';
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  out_ += json;
  after_value_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  open('"');
  while (!text.empty()) {
    std::size_t plain = 0;
    while (plain < text.size() && is_plain(text[plain])) ++plain;
    out_ += text.substr(0, plain);
    text.remove_prefix(plain);
    move_ascii(text, out_);
    if (text.empty()) break;
    const std::size_t length = utf8_length(text);
    const auto last = static_cast<unsigned char>(text[length == 0 ? 0 : length - 1]);
    const bool c1_control = length == 2 && text[0] == '\xC2' && last < 0xA0;
    if (length == 0) {
      out_ += kReplacementCharacter;
    } else if (length == 1 || c1_control) {
      out_ += unicode_escape(last);
    } else if (const auto invisible = invisible_character(text)) {
      out_ += unicode_escape(*invisible);
    } else {
      out_ += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return close('"');
}

JsonWriter& JsonWriter::value(double number) {
  if (!std::isfinite(number)) return value(std::nullopt);
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  return raw({digits.data(), end});
}

JsonWriter& JsonWriter::value(std::chrono::nanoseconds duration) {
  constexpr std::int64_t kMillion = 1'000'000;
  const std::int64_t micros = std::max<std::int64_t>(duration.count() / 1000, 0);
  std::string fraction = std::to_string(kMillion + micros % kMillion);
  fraction[0] = '.';
  return raw(std::to_string(micros / kMillion) + fraction);
}

JsonWriter& JsonWriter::bytes_field(std::string_view name, std::string_view bytes) {
  field(name, bytes);
  return is_utf8(bytes) ? *this : field(std::string(name) + "_base64", to_base64(bytes));
}

JsonWriter& JsonWriter::bytes_field(std::string_view name, const std::vector<std::string>& texts) {
  field(name, texts);
  if (std::ranges::all_of(texts, is_utf8)) return *this;
  key(std::string(name) + "_base64").open('[');
  for (const std::string& text : texts) value(to_base64(text));
  return close(']');
}

std::string JsonWriter::take() { return std::exchange(out_, {}); }

}  // namespace ringfence
