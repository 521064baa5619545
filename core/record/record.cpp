#include "ringfence/record.hpp"

#include <cerrno>
#include <cmath>
#include <csignal>

#include "core/record/names.hpp"
#include "core/support/fault.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "core/support/timestamp.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr int kFormatVersion = 1;

struct OutputKeys {
  std::string_view text, base64, bytes, truncated;
};
constexpr OutputKeys kStdout{"stdout", "stdout_base64", "stdout_bytes", "stdout_truncated"};
constexpr OutputKeys kStderr{"stderr", "stderr_base64", "stderr_bytes", "stderr_truncated"};

void write_output(JsonWriter& json, const OutputKeys& keys, const Output& output) {
  if (output.kept) {
    json.bytes_field(keys.text, *output.kept);
  } else {
    json.field(keys.text, std::nullopt);
  }
  json.field(keys.bytes, output.bytes).field(keys.truncated, output.truncated);
}

void write_error(JsonWriter& json, const std::optional<Error>& error) {
  json.key("error");
  if (!error) {
    json.value(std::nullopt);
    return;
  }
  json.open('{').field("stage", error->stage).field("errno", errno_name(error->code));
  json.field("message", error->message).close('}');
}

/// A tool that rewrote the file may have turned 3 into 3.0 or "3".
std::optional<double> number_of(JsonValue value) {
  return value.string() ? to_number<double>(*value.string()) : value.number();
}

template <class Number>
std::optional<Number> whole(JsonValue value) {
  auto number = value.integer();
  if (const auto loose = number ? std::nullopt : number_of(value);
      loose && std::abs(*loose) < 1e15 && *loose == std::floor(*loose)) {
    number = std::llround(*loose);
  }
  if (!number || !std::in_range<Number>(*number)) return std::nullopt;
  return static_cast<Number>(*number);
}

std::optional<Duration> seconds(JsonValue value) {
  const auto number = number_of(value);
  if (!number || std::isnan(*number) || *number < 0 || *number > 1e9) return std::nullopt;
  return std::chrono::microseconds(std::llround(*number * 1e6));
}

std::string text_of(JsonValue value) { return std::string(value.string().value_or("")); }

std::vector<std::string> list_of(JsonValue value) {
  return value.strings().value_or(std::vector<std::string>());
}

Output read_output(JsonValue object, const OutputKeys& keys) {
  Output output;
  if (const auto exact = object[keys.base64].string()) output.kept = from_base64(*exact);
  if (!output.kept) output.kept = object[keys.text].string();
  output.bytes = whole<std::uint64_t>(object[keys.bytes]);
  output.truncated = object[keys.truncated].boolean().value_or(false);
  return output;
}

}  // namespace

std::string to_json(const Record& record) {
  JsonWriter json;
  json.open('{').field("v", kFormatVersion).field("id", record.id).field("seq", record.seq);
  json.field("key", record.key).field("attempt", record.attempt).field("final", record.final);
  if (record.shell) {
    json.field("shell", *record.shell);
  } else {
    json.field("argv", record.argv);
  }
  json.field("outcome", to_string(record.outcome));
  json.field("exit_code", record.exit_code).field("signal", record.signal);
  json.field("limit", record.limit ? std::optional(to_string(*record.limit)) : std::nullopt);
  write_error(json, record.error);
  write_output(json, kStdout, record.out);
  write_output(json, kStderr, record.err);
  json.field("started_at", record.started_at ? std::optional(format_timestamp(*record.started_at))
                                             : std::nullopt);
  json.field("queued_s", record.queued).field("setup_s", record.setup).field("wall_s", record.wall);
  json.field("user_s", record.user).field("sys_s", record.sys);
  json.field("max_rss_bytes", record.max_rss_bytes);
  json.field("memory_peak_bytes", record.memory_peak_bytes);
  json.field("host", record.host).field("jail", to_string(record.jail));
  json.field("enforced", record.enforced).field("unenforced", record.unenforced);
  return json.field("refusals", record.refusals).close('}').take();
}

Result<Record> parse_record(std::string_view json) {
  JsonReader reader;
  const JsonValue object = RF_TRY(reader.parse_object(json));
  const auto format = whole<int>(object["v"]);
  if (format > kFormatVersion) {
    return bad_input("the record has format version " + std::to_string(*format) +
                     "; read it with a newer ringfence");
  }
  const auto outcome = from_name<Outcome>(kOutcomeNames, object["outcome"].string());
  const auto seq = whole<std::uint64_t>(object["seq"]);
  if (!format || !outcome || !seq || !object["id"].string() || !object["key"].string()) {
    return bad_input("this is no record: it needs 'v', 'id', 'seq', 'key' and a known 'outcome'");
  }
  Record record;
  record.id = text_of(object["id"]);
  record.seq = *seq;
  record.key = text_of(object["key"]);
  record.attempt = whole<std::uint32_t>(object["attempt"]).value_or(1);
  record.final = object["final"].boolean().value_or(true);
  record.argv = list_of(object["argv"]);
  record.shell = object["shell"].string();
  record.outcome = *outcome;
  record.exit_code = whole<int>(object["exit_code"]);
  record.signal = whole<int>(object["signal"]);
  record.limit = from_name<Limit>(kLimitNames, object["limit"].string());
  if (const JsonValue error = object["error"]; error.is_object()) {
    record.error = {text_of(error["stage"]), errno_code(text_of(error["errno"])),
                    text_of(error["message"])};
  }
  record.out = read_output(object, kStdout);
  record.err = read_output(object, kStderr);
  record.started_at = parse_timestamp(text_of(object["started_at"]));
  record.queued = seconds(object["queued_s"]);
  record.setup = seconds(object["setup_s"]);
  record.wall = seconds(object["wall_s"]);
  record.user = seconds(object["user_s"]);
  record.sys = seconds(object["sys_s"]);
  record.max_rss_bytes = whole<std::uint64_t>(object["max_rss_bytes"]);
  record.memory_peak_bytes = whole<std::uint64_t>(object["memory_peak_bytes"]);
  record.host = text_of(object["host"]);
  record.jail = from_name<Jail>(kJailNames, object["jail"].string()).value_or(Jail::none);
  record.enforced = list_of(object["enforced"]);
  record.unenforced = list_of(object["unenforced"]);
  record.refusals = list_of(object["refusals"]);
  return record;
}

int exit_status(const Record& record) {
  constexpr int kTimedOut = 124;
  constexpr int kFailed = 125;
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  constexpr int kSignalBase = 128;
  switch (record.outcome) {
    case Outcome::exited:
      return record.exit_code.value_or(kFailed);
    case Outcome::signaled:
      return kSignalBase + record.signal.value_or(0);
    case Outcome::timed_out:
      return kTimedOut;
    case Outcome::cancelled:
      return kSignalBase + SIGTERM;
    case Outcome::limit_exceeded:
      return kSignalBase + SIGKILL;
    case Outcome::start_failed:
      if (!record.error || !failed_at(*record.error, Stage::exec)) return kFailed;
      return record.error->code == ENOENT ? kNotFound : kNotExecutable;
    case Outcome::lost:
      break;
  }
  return kFailed;
}

}  // namespace ringfence
