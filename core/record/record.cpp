#include "ringfence/record.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <new>
#include <utility>

#include "core/record/capture.hpp"
#include "core/record/fields.hpp"
#include "core/record/names.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/machine_json.hpp"
#include "core/support/text.hpp"
#include "core/support/timestamp.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr int kFormatVersion = 1;

// How each type of field is written.

void write_field(JsonWriter& json, std::string_view name, const auto& value) {
  if constexpr (requires { to_string(value); }) {
    json.field(name, to_string(value));
  } else {
    json.field(name, value);
  }
}

void write_field(JsonWriter& json, std::string_view name, const std::string& text) {
  json.bytes_field(name, text);
}

void write_field(JsonWriter& json, std::string_view name, const std::vector<std::string>& texts) {
  json.bytes_field(name, texts);
}

void write_field(JsonWriter& json, std::string_view name, const decltype(Record::labels)& labels) {
  json.field(name, labels);
  if (std::ranges::all_of(labels, [](const auto& each) { return is_utf8(each.second); })) return;
  json.key(std::string(name) + "_base64").open('{');
  for (const auto& [key, text] : labels) json.field(key, to_base64(text));
  json.close('}');
}

void write_field(JsonWriter& json, std::string_view name, Timestamp time) {
  json.field(name, format_timestamp(time));
}

void write_field(JsonWriter& json, std::string_view name, const Error& error) {
  json.key(name).open('{').field("stage", error.stage).field("errno", errno_name(error.code));
  json.field("message", error.message).close('}');
}

void write_field(JsonWriter& json, std::string_view name, const Output& output) {
  if (output.kept) {
    json.bytes_field(name, *output.kept);
  } else {
    json.field(name, std::nullopt);
  }
  json.field(std::string(name) + "_bytes", output.bytes);
  json.field(std::string(name) + "_truncated", output.truncated);
}

void write_field(JsonWriter& json, std::string_view name, const std::vector<Produced>& outputs) {
  json.key(name).open('[');
  for (const auto& [path, bytes] : outputs)
    json.open('{').bytes_field("path", path).field("bytes", bytes).close('}');
  json.close(']');
}

void write_field(JsonWriter& json, std::string_view name, const std::vector<Denial>& denials) {
  json.key(name).open('[');
  for (const auto& [access, target, cure] : denials)
    json.open('{').field("access", access).field("target", target).field("cure", cure).close('}');
  json.close(']');
}

void write_field(JsonWriter& json, std::string_view name, const std::vector<NetworkUse>& uses) {
  json.key(name).open('[');
  for (const auto& [host, port, allowed, count, sent, received] : uses) {
    json.open('{').field("host", host).field("port", port).field("allowed", allowed);
    json.field("count", count).field("bytes_sent", sent).field("bytes_received", received);
    json.close('}');
  }
  json.close(']');
}

void write_field(JsonWriter& json, std::string_view name, const Collected& file) {
  json.key(name).open('{');
  if (is_utf8(file.kept)) {
    json.field("text", file.kept);
  } else {
    json.field("base64", to_base64(file.kept));
  }
  json.field("bytes", file.bytes).field("truncated", file.truncated).close('}');
}

void write_field(JsonWriter& json, std::string_view name, const Mismatch& mismatch) {
  json.key(name).open('{').field("line", mismatch.line).field("expected", mismatch.expected);
  json.field("actual", mismatch.actual).close('}');
}

void write_field(JsonWriter& json, std::string_view name, const Machine& machine) {
  write_machine(json.key(name), machine);
}

void write_field(JsonWriter& json, std::string_view name,
                 const decltype(Record::counters)& counters) {
  counters.empty() ? json.field(name, std::nullopt) : json.field(name, counters);
}

void write_field(JsonWriter& json, std::string_view name, const LimitValue& limit) {
  std::visit([&](auto amount) { json.field(name, amount); }, limit);
}

template <class T>
void write_field(JsonWriter& json, std::string_view name, const std::optional<T>& maybe) {
  if (maybe) {
    write_field(json, name, *maybe);
  } else {
    json.field(name, std::nullopt);
  }
}

template <class T>
void write_field(JsonWriter& json, std::string_view name, const std::map<std::string, T>& members) {
  json.key(name).open('{');
  for (const auto& [key, value] : members) write_field(json, key, value);
  json.close('}');
}

/// A tool that rewrote the file may have turned 3 into 3.0 or "3".
std::optional<double> number_of(JsonValue value) {
  return value.string() ? to_number<double>(*value.string()) : value.number();
}

std::string text_of(JsonValue value) { return std::string(value.string().value_or("")); }

/// How each type of value is read back. Empty if it is missing or of another type.
template <class T>
std::optional<T> value_as(JsonValue value) {
  if constexpr (std::same_as<T, bool>) {
    return value.boolean();
  } else if constexpr (std::integral<T>) {
    auto number = value.integer();
    if (const auto loose = number ? std::nullopt : number_of(value);
        loose && std::abs(*loose) < 1e15 && *loose == std::floor(*loose)) {
      number = std::llround(*loose);
    }
    if (!number || !std::in_range<T>(*number)) return std::nullopt;
    return static_cast<T>(*number);
  } else if constexpr (std::same_as<T, Duration>) {
    const auto number = number_of(value);
    if (!number || std::isnan(*number) || *number < 0 || *number > 1e9) return std::nullopt;
    return std::chrono::microseconds(std::llround(*number * 1e6));
  } else if constexpr (std::same_as<T, Timestamp>) {
    return parse_timestamp(value.string().value_or(""));
  } else if constexpr (std::same_as<T, std::string>) {
    return std::optional<std::string>(value.string());
  } else if constexpr (std::same_as<T, std::vector<std::string>>) {
    return value.strings();
  } else if constexpr (std::same_as<T, std::vector<Denial>>) {
    if (!value.is_array()) return std::nullopt;
    T denials;
    for (const JsonValue item : value.items()) {
      denials.push_back({text_of(item["access"]), text_of(item["target"]),
                         std::optional<std::string>(item["cure"].string())});
    }
    return denials;
  } else if constexpr (std::same_as<T, std::vector<int>>) {
    T codes;
    for (const JsonValue item : value.items()) codes.push_back(value_as<int>(item).value_or(-1));
    return codes;
  } else if constexpr (std::same_as<T, Mismatch>) {
    if (!value.is_object()) return std::nullopt;
    return Mismatch{value_as<std::uint64_t>(value["line"]).value_or(0),
                    value_as<std::string>(value["expected"]),
                    value_as<std::string>(value["actual"])};
  } else if constexpr (std::same_as<T, Machine>) {
    return read_machine(value);
  } else if constexpr (std::same_as<T, Error>) {
    if (!value.is_object()) return std::nullopt;
    return Error{text_of(value["stage"]), errno_code(text_of(value["errno"])),
                 text_of(value["message"])};
  } else {
    return from_name<T>(value.string());
  }
}

/// Whether `text` has U+FFFD in it, and so may stand for bytes that were not UTF-8.
bool is_inexact(std::string_view text) {
  return text.find(kReplacementCharacter) != std::string_view::npos;
}

void make_exact(std::string& text, JsonValue base64) {
  if (auto exact = base64.string() ? from_base64(*base64.string()) : std::nullopt)
    text = std::move(*exact);
}

void read_exact_bytes(JsonValue object, std::string_view name, std::string& text) {
  if (is_inexact(text)) make_exact(text, object[std::string(name) + "_base64"]);
}

void read_exact_bytes(JsonValue object, std::string_view name, std::vector<std::string>& texts) {
  if (std::ranges::none_of(texts, is_inexact)) return;
  const auto exact = object[std::string(name) + "_base64"].items();
  for (std::size_t index = 0; exact.size() == texts.size() && index < texts.size(); ++index)
    make_exact(texts[index], exact[index]);
}

// A field that cannot be read keeps its default.

template <class T>
void read_field(JsonValue object, std::string_view name, T& target) {
  if (auto value = value_as<T>(object[name])) target = std::move(*value);
  if constexpr (requires { read_exact_bytes(object, name, target); })
    read_exact_bytes(object, name, target);
}

template <class T>
void read_field(JsonValue object, std::string_view name, std::optional<T>& target) {
  target = value_as<T>(object[name]);
  if constexpr (std::same_as<T, std::string>) {
    if (target) read_exact_bytes(object, name, *target);
  }
}

void read_field(JsonValue object, std::string_view name, Output& output) {
  const std::string stem(name);
  if (const auto exact = object[stem + "_base64"].string()) output.kept = from_base64(*exact);
  if (!output.kept) read_field(object, name, output.kept);
  read_field(object, stem + "_bytes", output.bytes);
  read_field(object, stem + "_truncated", output.truncated);
}

void read_field(JsonValue object, std::string_view name, std::vector<Produced>& outputs) {
  for (const JsonValue item : object[name].items()) {
    read_field(item, "path", outputs.emplace_back().path);
    read_field(item, "bytes", outputs.back().bytes);
  }
}

void read_field(JsonValue object, std::string_view name, decltype(Record::files)& files) {
  for (const auto& [path, value] : object[name].members()) {
    auto& file = files[std::string(path)];
    if (!value.is_object()) continue;
    const auto exact = value["base64"].string();
    file = {exact ? from_base64(*exact).value_or("") : text_of(value["text"])};
    read_field(value, "bytes", file->bytes);
    read_field(value, "truncated", file->truncated);
  }
}

void read_field(JsonValue object, std::string_view name, decltype(Record::limits)& limits) {
  for (const auto& [key, value] : object[name].members()) {
    if (const auto count = value.integer() ? value_as<std::uint64_t>(value) : std::nullopt) {
      limits.emplace(key, *count);
    } else if (const auto time = value_as<Duration>(value)) {
      limits.emplace(key, *time);
    }
  }
}

void read_field(JsonValue object, std::string_view name, decltype(Record::labels)& labels) {
  for (const auto& [key, value] : object[name].members()) {
    std::string& text = labels[std::string(key)] =
        value.string() ? text_of(value) : value.to_json();
    if (is_inexact(text)) make_exact(text, object[std::string(name) + "_base64"][key]);
  }
}

void read_field(JsonValue object, std::string_view name, std::vector<NetworkUse>& uses) {
  for (const JsonValue item : object[name].items()) {
    const auto count = [&](std::string_view key) {
      return static_cast<std::uint64_t>(std::max<std::int64_t>(item[key].integer().value_or(0), 0));
    };
    uses.push_back({text_of(item["host"]), static_cast<std::uint16_t>(count("port")),
                    item["allowed"].boolean().value_or(false), count("count"), count("bytes_sent"),
                    count("bytes_received")});
  }
}

void read_field(JsonValue object, std::string_view name, decltype(Record::counters)& counters) {
  for (const auto& [key, value] : object[name].members())
    counters.emplace(key, value_as<std::uint64_t>(value).value_or(0));
}

std::string write_record(const Record& record) {
  JsonWriter json;
  json.open('{').field("v", kFormatVersion);
  for_each_field([&](const auto& each) {
    if constexpr (std::is_same_v<decltype(each.member), decltype(&Record::verdict)>) {
      json.field(each.name, record.succeeded());
    } else if (each.is_written == nullptr || each.is_written(record)) {
      write_field(json, each.name, record.*each.member);
    }
  });
  std::string line = json.close('}').take();
  // Leave room, so that adding a newline or wrapping the line in an event does not reallocate it.
  line.reserve(line.size() + record.id.size() * 6 + 64);
  return line;
}

Record without_output(const Record& record) {
  Record slim;
  for_each_field([&](const auto& each) {
    if constexpr (std::is_same_v<decltype(each.member), Output Record::*>) {
      const Output& output = record.*each.member;
      slim.*each.member = {output.kept ? std::optional<std::string>("") : std::nullopt,
                           output.bytes, output.kept && output.bytes > 0U};
    } else if constexpr (!std::is_same_v<decltype(each.member), decltype(&Record::files)>) {
      slim.*each.member = record.*each.member;
    }
  });
  mark_output_lost(slim);
  return slim;
}

}  // namespace

std::string to_json(const Record& record) {
  try {
    return write_record(record);
  } catch (const std::bad_alloc&) {
    return write_record(without_output(record));
  }
}

Result<Record> parse_record(std::string_view json) {
  JsonReader reader;
  const JsonValue object = RF_TRY(reader.parse_object(json));
  const auto format = value_as<int>(object["v"]);
  if (format > kFormatVersion) {
    return bad_input("the record has format version " + std::to_string(*format) +
                     "; read it with a newer ringfence");
  }
  if (!format || !value_as<Outcome>(object["outcome"]) || !value_as<std::uint64_t>(object["seq"]) ||
      !object["id"].string() || !object["key"].string()) {
    return bad_input(
        "this is not a record: it needs 'v', 'id', 'seq', 'key' and a known 'outcome'");
  }
  Record record;
  for_each_field([&](const auto& each) { read_field(object, each.name, record.*each.member); });
  return record;
}

}  // namespace ringfence
