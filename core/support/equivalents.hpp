// Advice for a user who writes another tool's option or key: what to use here instead.
#pragma once

#include <optional>
#include <string_view>

namespace ringfence {

/// `name` is an option of GNU parallel, xargs, hyperfine, bubblewrap or Docker, without its dashes.
std::optional<std::string_view> advice_on_option(std::string_view name);
/// `name` is a key that jobs have in other schedulers.
std::optional<std::string_view> advice_on_key(std::string_view name);

}  // namespace ringfence
