// The list of denials has one form in records and in frames.
#pragma once

#include <optional>
#include <vector>
#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

inline void write_denials(JsonWriter& json, const std::vector<Denial>& denials) {
  json.open('[');
  for (const auto& [access, target, cure] : denials)
    json.open('{').field("access", access).field("target", target).field("cure", cure).close('}');
  json.close(']');
}

inline std::optional<std::vector<Denial>> read_denials(JsonValue list) {
  if (!list.is_array()) return std::nullopt;
  std::vector<Denial> denials;
  for (const JsonValue item : list.items()) {
    denials.push_back({std::string(item["access"].string().value_or("")),
                       std::string(item["target"].string().value_or("")),
                       std::optional<std::string>(item["cure"].string())});
  }
  return denials;
}

}  // namespace ringfence
