// The constructs with which a shell evaluates a value again, so that no quoting keeps it data.
// Those of bash count under every shell, since /bin/sh may be bash.
#pragma once

#include <string>
#include <string_view>

#include "core/support/shell_scanner.hpp"

namespace ringfence {

// Each function returns the construct as a message names it, or nothing.

/// One that `text` starts with.
std::string evaluating_syntax_at(std::string_view text, Quoting quoting);
/// A builtin or a variable among the words of `line`.
std::string evaluating_word_in(std::string_view line);

/// Whether no shell could find code or a pattern in it.
bool is_plain_item(std::string_view item);

}  // namespace ringfence
