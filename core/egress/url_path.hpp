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
/// so it is kept in both readings.
class UrlPath {
 public:
  static constexpr std::size_t kReadings = 2;

  /// `text` starts with a slash, and has no query. Empty if servers could take it for a way up
  /// that is not plain to see.
  static std::optional<UrlPath> of_request(std::string_view text);
  /// A segment that is `*` stands for any one, or as the last for the rest.
  static std::optional<UrlPath> of_rule(std::string_view text);

  /// For a rule's. With `loosely`, a last slash makes no difference.
  bool matches(const UrlPath& request, std::size_t reading, bool loosely) const;
  /// As it was spelt, but for its dot segments and several slashes at its start.
  const std::string& to_forward() const { return spelling_; }
  /// Normalised, in ASCII, and without `;` parameters, which may hold a session's id.
  std::string to_log() const;
  /// The narrowest that matches it and holds no such parameter.
  std::string to_rule() const;

 private:
  /// Decoded, and not empty but for a last one after a slash.
  using Segments = std::vector<std::string>;
  static std::optional<UrlPath> parse(std::string_view text, bool has_wildcards);

  std::string spelling_;
  std::array<Segments, kReadings> readings_;
};

}  // namespace ringfence
