// Places in a shell line where quoting is not enough. Each takes the line up to the place.
#pragma once

#include <string_view>

namespace ringfence {

/// Whether bash would evaluate what stands there, and so run a $(...) in a subscript.
bool is_evaluated_by_bash(std::string_view before, std::string_view after);
/// Whether it is the value of an assignment, after which a second word would be a command.
bool is_assigned(std::string_view before);

}  // namespace ringfence
