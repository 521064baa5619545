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

void append_escaped(std::string& out, unsigned char letter) {
  if (letter == '"' || letter == '\\') {
    out += {'\\', static_cast<char>(letter)};
  } else if (letter == '\n') {
    out += "\\n";
  } else if (letter == '\t') {
    out += "\\t";
  } else {
    out += unicode_escape(letter);
  }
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
    if (text.empty()) break;
    const std::size_t length = utf8_length(text);
    const auto last = static_cast<unsigned char>(text[length == 0 ? 0 : length - 1]);
    const bool c1_control = length == 2 && text[0] == '\xC2' && last < 0xA0;
    if (length == 0) {
      out_ += kReplacementCharacter;
    } else if (length == 1 || c1_control) {
      append_escaped(out_, last);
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
