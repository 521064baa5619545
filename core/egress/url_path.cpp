#include "core/egress/url_path.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr long kMostSegments = 1024;
/// Stands for `*` in a rule. It is a NUL, which no request can contain.
constexpr std::string_view kAnySegment{"\0", 1};

std::string percent_encode(std::string_view segment) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string text;
  for (const char letter : segment) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte < 0x80 && std::isalnum(byte) != 0) ||
        std::string_view("-._~!$&'()+=:@").find(letter) != std::string_view::npos) {
      text += letter;
    } else {
      text += {'%', kDigits[byte >> 4U], kDigits[byte & 15U]};
    }
  }
  return text;
}

void drop_inner_empties(std::vector<std::string>& segments) {
  const bool ends_in_slash = segments.back().empty();
  std::erase(segments, "");
  if (ends_in_slash) segments.emplace_back();
}

bool segments_match(std::span<const std::string> rule, std::span<const std::string> path) {
  const bool takes_the_rest = !rule.empty() && rule.back() == kAnySegment;
  if (takes_the_rest ? path.size() < rule.size() : path.size() != rule.size()) return false;
  return std::equal(rule.begin(), rule.end(), path.begin(), [](const auto& wanted, const auto& is) {
    return wanted == kAnySegment || wanted == is;
  });
}

}  // namespace

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      const char* end = digits.data() + digits.size();
      if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end)
        return std::nullopt;
      at += 2;
    }
    if (byte == 0) return std::nullopt;
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::optional<UrlPath> UrlPath::parse(std::string_view text, bool has_wildcards) {
  if (!text.starts_with('/') || text.find_first_of("?#") != std::string_view::npos ||
      std::ranges::count(text, '/') + std::ranges::count(text, '\\') > kMostSegments)
    return std::nullopt;
  UrlPath path;
  auto& [strict, lax] = path.readings_;
  std::vector<std::string> spelt;
  bool ends_in_dots = false;
  for (const std::string_view segment : split_all(text.substr(1), '/')) {
    const auto decoded = percent_decode(segment);
    if (!decoded) return std::nullopt;
    ends_in_dots = decoded == "." || decoded == "..";
    if (decoded == ".." && !strict.empty()) {
      strict.pop_back();
      spelt.pop_back();
    } else if (!ends_in_dots) {
      strict.emplace_back(has_wildcards && segment == "*" ? kAnySegment : *decoded);
      spelt.emplace_back(segment);
    }
  }
  if (ends_in_dots) {
    strict.emplace_back();
    spelt.emplace_back();
  }
  path.spelling_ = join(spelt, "/");
  // As a URL, //a/b and /\a/b would be the host a.
  path.spelling_.replace(0, path.spelling_.find_first_not_of('/'), "/");
  if (path.spelling_.starts_with("/\\")) return std::nullopt;
  for (std::string segment : strict) {
    std::ranges::replace(segment, '\\', '/');
    for (const std::string_view part : split_all(segment, '/')) {
      lax.emplace_back(part.substr(0, part.find(';')));
      if (lax.back() == "." || lax.back() == "..") return std::nullopt;
    }
  }
  for (Segments& reading : path.readings_) drop_inner_empties(reading);
  return path;
}

std::optional<UrlPath> UrlPath::of_request(std::string_view text) { return parse(text, false); }

std::optional<UrlPath> UrlPath::of_rule(std::string_view text) {
  const auto has_a_stray_star = [](std::string_view segment) {
    return segment != "*" && segment.find('*') != std::string_view::npos;
  };
  auto path = parse(text, true);
  if (!path || path->spelling_ != text || std::ranges::any_of(split(text, '/'), has_a_stray_star))
    return std::nullopt;
  return path;
}

bool UrlPath::matches(const UrlPath& request, std::size_t reading, bool loosely) const {
  const Segments& rule = readings_.at(reading);
  Segments path = request.readings_.at(reading);
  if (segments_match(rule, path)) return true;
  if (!loosely) return false;
  if (path.back().empty()) {
    path.pop_back();
  } else {
    path.emplace_back();
  }
  return segments_match(rule, path);
}

std::string UrlPath::to_log() const {
  std::string text;
  for (const std::string& segment : readings_[0])
    text += '/' + percent_encode(segment.substr(0, segment.find(';')));
  return text;
}

std::string UrlPath::to_rule() const {
  std::string text;
  for (const std::string& segment : readings_[0]) {
    if (segment.find(';') != std::string::npos) return text + "/*";
    text += '/' + percent_encode(segment);
  }
  return text;
}

}  // namespace ringfence
