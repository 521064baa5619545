// How `ringfence ctl` shows a server's answers. Each function takes the event's JSON.
#pragma once

#include <string>
#include <vector>

#include "core/support/json_reader.hpp"

namespace ringfence {

/// `width` is the terminal's, or 0 to cut nothing.
std::string jobs_table(const std::vector<JsonValue>& jobs, std::size_t width);
std::string stats_text(JsonValue stats);
/// Prometheus's text format.
std::string stats_metrics(JsonValue stats);

}  // namespace ringfence
