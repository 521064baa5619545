// The record's `network` has one form in records and in frames.
#pragma once

#include <algorithm>
#include <vector>

#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

inline void write_network(JsonWriter& json, const std::vector<NetworkUse>& uses) {
  json.open('[');
  for (const auto& [host, port, allowed, count, sent, received] : uses) {
    json.open('{').field("host", host).field("port", port).field("allowed", allowed);
    json.field("count", count).field("bytes_sent", sent).field("bytes_received", received);
    json.close('}');
  }
  json.close(']');
}

inline std::vector<NetworkUse> read_network(JsonValue list) {
  std::vector<NetworkUse> uses;
  for (const JsonValue item : list.items()) {
    const auto count = [&](std::string_view name) {
      return static_cast<std::uint64_t>(
          std::max<std::int64_t>(item[name].integer().value_or(0), 0));
    };
    uses.push_back({std::string(item["host"].string().value_or("")),
                    static_cast<std::uint16_t>(count("port")),
                    item["allowed"].boolean().value_or(false), count("count"), count("bytes_sent"),
                    count("bytes_received")});
  }
  return uses;
}

}  // namespace ringfence
