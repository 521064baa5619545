#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// A job's `files` can hold megabytes, so digits are decoded 16 at a time, with the compiler's
// portable vectors. A comparison gives -1 in each lane where it holds.
using Digits [[gnu::vector_size(16)]] = std::int8_t;
using Groups [[gnu::vector_size(16)]] = std::uint32_t;
constexpr std::size_t kDigitsAtOnce = sizeof(Digits);
constexpr std::size_t kBytesAtOnce = kDigitsAtOnce / 4 * 3;

/// Writes 12 bytes, and overwrites one more. Clears a lane of `valid` for a bad digit.
inline void decode_block(const char* text, char* bytes, Digits& valid) {
  Digits digits;
  std::memcpy(&digits, text, sizeof digits);
  const auto within = [&](std::int8_t first, std::int8_t last) {
    return (digits >= first) & (digits <= last);
  };
  const Digits shift = (within('A', 'Z') & -'A') | (within('a', 'z') & (26 - 'a')) |
                       (within('0', '9') & (52 - '0')) | ((digits == '+') & (62 - '+')) |
                       ((digits == '/') & (63 - '/'));
  valid &= shift != 0;
  const auto values = std::bit_cast<Groups>(Digits(digits + shift));
  // Four values of six bits become three bytes, in the order in which they lie in memory.
  Groups groups;
  if constexpr (std::endian::native == std::endian::little) {
    groups = (values << 2 & 0xFC) | (values >> 12 & 0x03) | (values << 4 & 0xF000) |
             (values >> 10 & 0x0F00) | (values << 6 & 0xC00000) | (values >> 8 & 0x3F0000);
  } else {
    groups = (values << 2 & 0xFC000000) | (values << 4 & 0x03F00000) | (values << 6 & 0x0FC000) |
             (values << 8 & 0x3F00);
  }
#pragma GCC unroll 4
  for (std::size_t group = 0; group < 4; ++group) {
    const std::uint32_t three = groups[group];
    std::memcpy(bytes + 3 * group, &three, sizeof three);
  }
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t index = 0; index < 3; ++index) {
      group = group << 8U | (index < count ? static_cast<unsigned char>(bytes[at + index]) : 0U);
    }
    for (std::size_t index = 0; index <= count; ++index)
      text[at / 3 * 4 + index] = kBase64[group >> (18 - 6 * index) & 63U];
  }
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  if (text.size() % 4 == 1) return std::nullopt;
  const std::size_t blocks = text.size() / kDigitsAtOnce;
  std::string bytes((blocks + 1) * kBytesAtOnce + 1, '\0');
  char* const out = bytes.data();
  Digits valid = ~Digits{};
  for (std::size_t block = 0; block < blocks; ++block)
    decode_block(text.data() + block * kDigitsAtOnce, out + block * kBytesAtOnce, valid);
  std::string last(text.substr(blocks * kDigitsAtOnce));
  last.resize(kDigitsAtOnce, 'A');
  decode_block(last.data(), out + blocks * kBytesAtOnce, valid);
  for (std::size_t lane = 0; lane < kDigitsAtOnce; ++lane) {
    if (valid[lane] == 0) return std::nullopt;
  }
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

}  // namespace ringfence
