#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

/// Empty if an escape is malformed, or stands for NUL.
std::optional<std::string> percent_decode(std::string_view text);

/// The path of a request or of a rule. Servers differ on whether `%2F`, `\` and `;` end a segment,
/// so the path is kept in two readings: 0 where they do not, and 1 where they do.
class UrlPath {
 public:
  static constexpr std::size_t kReadings = 2;

  /// `text` starts with a slash, and has no query. Empty if some servers could find a hidden dot
  /// segment in it, as in /a/..%2Fb.
  static std::optional<UrlPath> of_request(std::string_view text);
  /// A `*` segment matches any one segment. As the last segment, it matches the rest of the path.
  static std::optional<UrlPath> of_rule(std::string_view text);

  /// Whether this rule's path matches `request`. With `loosely`, a trailing slash is ignored.
  bool matches(const UrlPath& request, std::size_t reading, bool loosely) const;
  /// The path as it was sent, but with dot segments resolved and only one leading slash.
  const std::string& to_forward() const { return spelling_; }
  /// Normalised, in ASCII, and without `;` parameters, which may hold a session's id.
  std::string to_log() const;
  /// The narrowest rule path that matches this path and contains no `;` parameter.
  std::string to_rule() const;

 private:
  /// Percent-decoded segments. Only the last can be empty, which stands for a trailing slash.
  using Segments = std::vector<std::string>;
  static std::optional<UrlPath> parse(std::string_view text, bool has_wildcards);

  std::string spelling_;
  std::array<Segments, kReadings> readings_;
};

}  // namespace ringfence
