#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

/// What to say if the name of `path` promises a form other than the `written` one, such as "json".
/// `command` comes before the option that would give that form, as in "ringfence report".
std::optional<std::string> ignored_ending(std::string_view path, std::string_view written,
                                          std::string_view command);
/// Says that.
void note_ignored_ending(std::string_view path, std::string_view written, std::string_view command);

}  // namespace ringfence
