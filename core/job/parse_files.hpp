// Parses the values that have several parts: the entries of `mount`, `layer` and `files`.
#pragma once

#include <string_view>

#include "core/support/json_reader.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// FROM:TO[:ACCESS], or TO:scratch.
Result<Mount> parse_mount(std::string_view text);
/// Takes a string in that form, or an object with `from`, `to` and `access`.
Result<Mount> parse_mount(JsonValue value);

/// DIR:TO.
Result<Layer> parse_layer(std::string_view text);
/// Takes a string in that form, or an object with `from` and `to`.
Result<Layer> parse_layer(JsonValue value);

/// Takes a string, or an object with `text` or `base64`, and optionally `executable`.
Result<GivenFile> parse_given_file(JsonValue value);

}  // namespace ringfence
