#pragma once

#include <string_view>

namespace ringfence {

/// Says so if the name of `path` promises a form other than the `written` one, such as "json".
/// `command` comes before the option that would give that form, as in "ringfence report".
void note_ignored_ending(std::string_view path, std::string_view written, std::string_view command);

}  // namespace ringfence
