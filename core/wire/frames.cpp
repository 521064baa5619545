#include "core/wire/frames.hpp"

#include "core/record/denial_json.hpp"
#include "core/record/fields.hpp"
#include "core/record/network_json.hpp"
#include "core/support/json_writer.hpp"

namespace ringfence {
namespace {

// What is absent or empty is left out. Times are whole ticks of their type, so none is rounded.
// No measure is negative.

template <class T>
void put_measure(JsonWriter& json, std::string_view name, const std::optional<T>& value) {
  if (!value) return;
  if constexpr (requires { value->time_since_epoch(); }) {
    json.field(name, value->time_since_epoch().count());
  } else if constexpr (requires { value->count(); }) {
    json.field(name, value->count());
  } else {
    json.field(name, *value);
  }
}

void put_measure(JsonWriter& json, std::string_view name, const Output& output) {
  put_measure(json, name, output.bytes);
}

void put_measure(JsonWriter& json, std::string_view name, const std::optional<std::string>& text) {
  if (text) json.bytes_field(name, *text);
}

void put_measure(JsonWriter& json, std::string_view name, const std::vector<std::string>& texts) {
  if (!texts.empty()) json.bytes_field(name, texts);
}

void put_measure(JsonWriter& json, std::string_view name,
                 const std::optional<std::vector<Denial>>& denials) {
  if (denials) write_denials(json.key(name), *denials);
}

void put_measure(JsonWriter& json, std::string_view name, const std::vector<NetworkUse>& uses) {
  if (!uses.empty()) write_network(json.key(name), uses);
}

void put_measure(JsonWriter& json, std::string_view name,
                 const decltype(Record::counters)& counters) {
  if (counters.empty()) return;
  json.key(name).open('{');
  for (const auto& [key, count] : counters) json.field(key, count);
  json.close('}');
}

void put_collected(JsonWriter& json, const Report& report) {
  json.open('[');
  for (const auto& size : report.collected) {
    if (size) {
      json.value(std::vector{size->bytes, size->kept});
    } else {
      json.value(std::nullopt);
    }
  }
  json.close(']');
}

}  // namespace

std::string encode_frame(const Frame& frame) {
  static_assert(member_count<Report>() == 11,
                "encode_frame and FrameStream must cover each member");
  const Report& report = frame.report;
  JsonWriter json;
  const auto unless_zero = [&](std::string_view name, auto value) {
    if (value != decltype(value){}) json.field(name, value);
  };
  json.open('{').field("frame", kFrameNames.at(static_cast<std::size_t>(frame.kind)));
  unless_zero("number", frame.number);
  if (report.fault) {
    json.field("stage", stage_name(report.fault->stage)).field("errno", report.fault->code);
    json.field("scope", static_cast<int>(report.fault->scope));
    json.field("message", report.fault->message);
  }
  unless_zero("reusable", report.reusable);
  unless_zero("stop", static_cast<int>(report.stop));
  if (report.limit) json.field("limit", static_cast<int>(*report.limit));
  put_measure(json, "started", report.started);
  unless_zero("enforced", report.enforced.bits);
  unless_zero("unenforced", report.unenforced.bits);
  if (!report.produced_bytes.empty()) json.field("produced", report.produced_bytes);
  if (!report.collected.empty()) put_collected(json.key("collected"), report);
  put_measure(json, "hints", report.hints);
  json.key("measured").open('{');
  for_each_measured_field(
      [&](const auto& each) { put_measure(json, each.name, report.measured.*each.member); });
  return json.close('}').close('}').take() + '\n';
}

}  // namespace ringfence
