// Reads the values that have parts: a mount, and a given file.
#pragma once

#include <string_view>

#include "core/support/json_reader.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// FROM:TO[:ACCESS], or TO:scratch.
Result<Mount> parse_mount(std::string_view text);
/// The same as a string, or an object with `from`, `to` and `access`.
Result<Mount> parse_mount(JsonValue value);

/// A text, or an object with `text` or `base64`, and `executable`.
Result<GivenFile> parse_given_file(JsonValue value);

}  // namespace ringfence
