// A `Machine` as JSON, which is the same in a record, a report and a benchmark's export.
#pragma once

#include <optional>

#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

inline void write_machine(JsonWriter& json, const Machine& machine) {
  json.open('{').field("cpu", machine.cpu).field("cpus", machine.cpus);
  json.field("memory_bytes", machine.memory_bytes).field("os", machine.os);
  json.field("kernel", machine.kernel).field("governor", machine.governor);
  json.field("swapped", machine.swapped).field("throttled", machine.throttled).close('}');
}

inline std::optional<Machine> read_machine(JsonValue object) {
  if (!object.is_object()) return std::nullopt;
  const auto text = [&](const char* key) { return std::string(object[key].string().value_or("")); };
  const auto count = [&](const char* key) {
    // A tool that rewrote the file may have turned 3 into 3.0 or "3".
    const auto number = object[key].string() ? to_number<double>(text(key)) : object[key].number();
    return number > 0 && number < 1e18 ? static_cast<std::uint64_t>(*number) : 0;
  };
  return Machine{text("cpu"),
                 count("cpus"),
                 count("memory_bytes"),
                 text("os"),
                 text("kernel"),
                 text("governor"),
                 object["swapped"].boolean().value_or(false),
                 object["throttled"].boolean().value_or(false)};
}

}  // namespace ringfence
