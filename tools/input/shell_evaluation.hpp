// Finds the constructs, such as $((...)), in which a shell evaluates a value again, so that even a
// quoted item could run as code. Bash's constructs always count, since /bin/sh may be bash.
#pragma once

#include <string>
#include <string_view>

#include "core/support/shell_scanner.hpp"

namespace ringfence {

// The next two functions return the construct's name for a message, or an empty string.

/// Looks for such syntax at the start of `text`.
std::string evaluating_syntax_at(std::string_view text, Quoting quoting);
/// Looks for such a builtin or special variable among the words of `line`.
std::string evaluating_word_in(std::string_view line);

/// Whether the item has no character that a shell could take for code or a glob.
bool is_plain_item(std::string_view item);

}  // namespace ringfence
