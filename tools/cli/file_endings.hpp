#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

/// Returns a warning if the extension of `path` suggests a format other than `written`, as when
/// "json" goes to out.csv. It suggests an option of `command`, such as "ringfence report".
std::optional<std::string> ignored_ending(std::string_view path, std::string_view written,
                                          std::string_view command);
/// Prints the warning from `ignored_ending`, if there is one, to stderr.
void note_ignored_ending(std::string_view path, std::string_view written, std::string_view command);

}  // namespace ringfence
