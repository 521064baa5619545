// The events that `serve` adds to the supervisor's. Each function returns a line with its newline.
#pragma once

#include <optional>
#include <string>

#include "core/support/json_writer.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

inline JsonWriter start_event(std::string_view kind, const std::optional<std::string>& id = {}) {
  JsonWriter json;
  json.open('{').field("event", kind).field("id", id);
  return json;
}

inline std::string end_event(JsonWriter& json) { return json.close('}').take() + '\n'; }

inline std::string end_event(JsonWriter&& json) { return end_event(json); }

inline std::string plain_event(std::string_view kind, const std::optional<std::string>& id = {}) {
  return end_event(start_event(kind, id));
}

/// The server's last event. It says that a request which got no answer was never carried out.
inline std::string closed_event(bool is_drained) {
  return end_event(start_event("closed").field("drained", is_drained));
}

std::string error_event(const std::optional<std::string>& id, std::string_view code,
                        std::string_view message);
/// The error's errno chooses the code.
std::string error_event(const std::optional<std::string>& id, const Error& error);

}  // namespace ringfence
