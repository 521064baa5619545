#include "core/wire/frame_stream.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "core/record/denial_json.hpp"
#include "core/record/fields.hpp"
#include "core/record/names.hpp"
#include "core/record/network_json.hpp"
#include "core/support/text.hpp"
#include "core/support/timestamp.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"

namespace ringfence {
namespace {

Fault malformed(std::string_view why) {
  return {Stage::report, EPROTO, "the shim sent a malformed frame: " + std::string(why)};
}

template <class T>
bool take(T& target, JsonValue value, std::int64_t most = std::int64_t{1} << 62U) {
  const auto number = value.integer();
  if (!number || *number < 0 || *number > most) return false;
  if constexpr (std::same_as<T, Timestamp>) {
    target = T(typename T::duration(*number));
  } else {
    target = static_cast<T>(*number);
  }
  return true;
}

template <class T>
bool take(std::optional<T>& target, JsonValue value, std::int64_t most = std::int64_t{1} << 62U) {
  return take(target.emplace(), value, most);
}

template <class T, class Found>
bool take_found(T& target, const std::optional<Found>& found) {
  if (found) target = *found;
  return found.has_value();
}

Fault& fault_of(Report& report) {
  return report.fault ? *report.fault : report.fault.emplace(Stage::report, 0, "");
}

bool take(std::optional<int>& number, JsonValue value) {
  return take(number.emplace(), value, INT_MAX);
}
bool take(Output& output, JsonValue value) { return take(output.bytes, value); }
bool take(std::vector<std::string>& texts, JsonValue value) {
  return take_found(texts, value.strings());
}

bool take(std::optional<std::string>& text, JsonValue value) {
  return take_found(text, value.string());
}
bool take(std::optional<std::vector<Denial>>& denials, JsonValue value) {
  return take_found(denials, read_denials(value));
}

bool take(std::vector<NetworkUse>& uses, JsonValue value) {
  uses = read_network(value);
  return value.is_array();
}

bool take(decltype(Record::counters)& counters, JsonValue value) {
  return std::ranges::all_of(value.members(), [&](const JsonValue::Member& member) {
    return take(counters[std::string(member.first)], member.second);
  });
}

bool take(std::optional<CollectedSize>& size, JsonValue value) {
  const auto pair = value.items();
  return value.is_null() || (pair.size() == 2 && take(size.emplace().bytes, pair[0], INT64_MAX) &&
                             take(size->kept, pair[1]));
}
template <class T>
bool take_each(std::vector<T>& targets, JsonValue list) {
  return std::ranges::all_of(list.items(),
                             [&](JsonValue item) { return take(targets.emplace_back(), item); });
}

bool decode_base64(auto& /*not_text*/) { return false; }
bool decode_base64(std::string& text) { return take_found(text, from_base64(text)); }
bool decode_base64(std::optional<std::string>& text) { return text && decode_base64(*text); }
bool decode_base64(std::vector<std::string>& texts) {
  return std::ranges::all_of(texts, [](std::string& text) { return decode_base64(text); });
}

/// As in a record, a text that is not UTF-8 is followed by its exact bytes, under `NAME_base64`.
bool read_measure(Record& measured, std::string_view name, JsonValue value) {
  constexpr std::string_view kExact = "_base64";
  const bool is_encoded = name.ends_with(kExact);
  if (is_encoded) name.remove_suffix(kExact.size());
  bool sound = true;
  for_each_measured_field([&](const auto& each) {
    auto& target = measured.*each.member;
    if (each.name == name) sound = take(target, value) && (!is_encoded || decode_base64(target));
  });
  return sound;
}

bool read_member(Frame& frame, std::string_view name, JsonValue value) {
  Report& report = frame.report;
  if (name == "number") return take(frame.number, value);
  if (name == "stage")
    return take_found(fault_of(report).stage, stage_named(value.string().value_or("")));
  if (name == "message") return take_found(fault_of(report).message, value.string());
  if (name == "errno") return take(fault_of(report).code, value, 4095);
  if (name == "scope") return take(fault_of(report).scope, value, static_cast<int>(Scope::host));
  if (name == "reusable") return take_found(report.reusable, value.boolean());
  if (name == "stop") return take(report.stop, value, static_cast<int>(StopCause::limit));
  if (name == "limit") return take(report.limit, value, static_cast<int>(Limit::output_max));
  if (name == "started") return take(report.started, value);
  if (name == "enforced") return take(report.enforced.bits, value);
  if (name == "unenforced") return take(report.unenforced.bits, value);
  if (name == "produced") return take_each(report.produced_bytes, value);
  if (name == "collected") return take_each(report.collected, value);
  if (name == "hints") return take(report.hints, value);
  if (name != "measured") return true;
  return std::ranges::all_of(value.members(), [&](const JsonValue::Member& member) {
    return read_measure(report.measured, member.first, member.second);
  });
}

bool is_complete(const Frame& frame) {
  const Report& report = frame.report;
  if (frame.kind == FrameKind::failed) return report.fault.has_value();
  if (frame.kind == FrameKind::started) return report.started.has_value();
  if (frame.kind != FrameKind::report) return true;
  if (report.started) {
    const Record& end = report.measured;
    return end.exit_code.has_value() != end.signal.has_value() && end.exit_code <= 255 &&
           end.signal <= 127;
  }
  return report.fault || report.stop != StopCause::none;
}

Fallible<Frame> parse_frame(std::string_view line, JsonReader& reader) {
  const auto object = reader.parse_object(line);
  if (!object) return malformed(object.error().message);
  const auto kind = from_name<FrameKind>((*object)["frame"].string());
  if (!kind) return malformed("its kind is unknown");
  Frame frame;
  frame.kind = *kind;
  for (const auto& [name, value] : object->members()) {
    if (!read_member(frame, name, value)) return malformed("bad value for " + quote(name));
  }
  if (!is_complete(frame)) return malformed("it lacks a status");
  return frame;
}

}  // namespace

Fallible<> FrameStream::feed(std::string_view bytes, JsonReader& reader,
                             std::vector<Frame>& frames) {
  while (!bytes.empty()) {
    const std::size_t end = bytes.find('\n');
    std::string_view line = bytes.substr(0, end);
    if (partial_.size() + line.size() > kMaxFrame) return malformed("it is over 1 MiB");
    if (end == std::string_view::npos) {
      partial_ += line;
      break;
    }
    std::string joined = std::exchange(partial_, {});
    if (!joined.empty()) line = joined += line;
    frames.push_back(RF_TRY(parse_frame(line, reader)));
    bytes.remove_prefix(end + 1);
  }
  return Ok{};
}

}  // namespace ringfence
