#include "tools/serve/request_decoder.hpp"

#include <algorithm>
#include <array>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/pipeline/thread_pool.hpp"
#include "tools/serve/handover.hpp"

namespace ringfence {
namespace {

/// In the order of `ClientRequest::Op`.
constexpr auto kOperations = std::to_array<std::string_view>(
    {"submit", "cancel", "input", "signal", "resize", "stats", "hello", "ps", "drain", "reload",
     "defaults", "run", "control", "replace", "take_over", "held", "shut_down"});

std::optional<std::string> id_of(JsonValue value) {
  if (value.integer()) return value.to_json();
  if (value.string()) return std::string(*value.string());
  return std::nullopt;
}

Status check_keys(JsonValue object, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : object.members()) {
    if (std::ranges::find(known, name) != known.end()) continue;
    return bad_input("unknown key " + quote(name) + " in the request; " +
                     guess_among(name, {known.begin(), known.end()}));
  }
  return Ok{};
}

Result<bool> truth_of(JsonValue object, std::string_view key, bool usual) {
  if (object[key].is_null() || object[key].boolean().has_value())
    return object[key].boolean().value_or(usual);
  return bad_input(quote(key) + " must be true or false");
}

Result<unsigned> whole_of(JsonValue value, std::string_view key, unsigned most) {
  const auto number = value.integer();
  if (number && *number >= 0 && *number <= most) return static_cast<unsigned>(*number);
  return bad_input(quote(key) + " must be a whole number, up to " + std::to_string(most));
}

/// Returns the decoded `KEY_base64` member, which can hold any bytes, or else the `KEY` member.
Result<std::string> bytes_of(JsonValue object, const std::string& key) {
  const JsonValue exact = object[key + "_base64"];
  if (!exact.is_null()) {
    auto bytes = exact.string() ? from_base64(*exact.string()) : std::nullopt;
    return bytes ? Result(std::move(*bytes)) : bad_input(quote(key + "_base64") + " is not base64");
  }
  if (object[key].is_null() || object[key].string())
    return std::string(object[key].string().value_or(""));
  return bad_input(quote(key) + " must be a string");
}

/// Splits `bytes` into words. Each word ends in NUL, and may be empty.
std::vector<std::string> words_in(std::string_view bytes) {
  std::vector<std::string> words;
  for (std::size_t end = 0; (end = bytes.find('\0')) != std::string_view::npos;
       bytes.remove_prefix(end + 1))
    words.emplace_back(bytes.substr(0, end));
  return words;
}

Status parse_descriptors(JsonValue numbers, ClientRequest& request) {
  if (!numbers.is_null() && !numbers.is_array()) return bad_input("'descriptors' must be a list");
  for (const JsonValue number : numbers.items())
    request.descriptors.push_back(
        static_cast<int>(RF_TRY(whole_of(number, "descriptors", 1U << 20U))));
  return Ok{};
}

Status parse_input(JsonValue object, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "id", "data", "data_base64", "close", "notify"}));
  request.notifies = RF_TRY(truth_of(object, "notify", false));
  request.data = RF_TRY(bytes_of(object, "data"));
  request.closes = RF_TRY(truth_of(object, "close", false));
  return Ok{};
}

Status parse_signal_request(JsonValue object, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "id", "signal"}));
  request.signal = RF_TRY(parse_signal(id_of(object["signal"]).value_or("")));
  return Ok{};
}

Status parse_resize(JsonValue object, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "id", "rows", "columns"}));
  request.rows = RF_TRY(whole_of(object["rows"], "rows", UINT16_MAX));
  request.columns = RF_TRY(whole_of(object["columns"], "columns", UINT16_MAX));
  return Ok{};
}

Status parse_hello(JsonValue object, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "directory", "directory_base64", "environment",
                               "environment_base64", "umask"}));
  return parse_origin(object, request.origin);
}

Status parse_run(JsonValue object, ClientRequest& request) {
  request.run.arguments = words_in(RF_TRY(bytes_of(object, "arguments")));
  request.run.command = words_in(RF_TRY(bytes_of(object, "command")));
  request.run.joins_cgroup = RF_TRY(truth_of(object, "joins_cgroup", false));
  request.run.kill_on_close = RF_TRY(truth_of(object, "kill_on_close", false));
  return parse_origin(object, request.origin);
}

Status parse_control(JsonValue object, ClientRequest& request) {
  const auto parse = one_of<Control>({kControlNames.begin(), kControlNames.end()});
  request.control = RF_TRY(parse(object["action"].string().value_or("")));
  return Ok{};
}

Status parse_cancel(JsonValue object, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "id", "numbers", "labels"}));
  for (const JsonValue number : object["numbers"].items()) {
    if (number.integer() < 1) return bad_input("'numbers' must list whole numbers, from 1");
    request.numbers.insert(static_cast<std::uint64_t>(*number.integer()));
  }
  for (const auto& [name, text] : object["labels"].members()) {
    if (!text.string()) return bad_input("each of 'labels' must be a string");
    request.labels.emplace(name, *text.string());
  }
  if (object.members().size() == 2 &&
      (request.id || !request.numbers.empty() || !request.labels.empty()))
    return Ok{};
  return bad_input(
      "'cancel' needs one of the job's 'id', a list of 'numbers' and an object of 'labels'");
}

Status parse_submit(JsonValue object, const Job& defaults, ClientRequest& request) {
  RF_CHECK(check_keys(object, {"op", "job", "stream", "started", "descriptors", "close", "protect",
                               "protect_base64"}));
  if (!object["job"].is_object()) return bad_input("a submit needs a 'job' object");
  request.closes = RF_TRY(truth_of(object, "close", false));
  const bool streams = RF_TRY(truth_of(object, "stream", false));
  const bool reports_start = RF_TRY(truth_of(object, "started", true));
  request.job = RF_TRY(parse_job(object["job"].to_json(), defaults));
  request.job->protect = words_in(RF_TRY(bytes_of(object, "protect")));
  request.job->report_start = reports_start;
  request.job->stream_output = streams;
  request.job->key = job_key(*request.job);  // Here, since it hashes all of the job's `files`.
  return Ok{};
}

Status parse_request(JsonValue object, const Job& defaults, ClientRequest& request) {
  request.id = id_of(object["job"].is_object() ? object["job"]["id"] : object["id"]);
  const auto* name = std::ranges::find(kOperations, object["op"].string().value_or(""));
  RF_CHECK(parse_descriptors(object["descriptors"], request));
  using Op = ClientRequest::Op;
  if (name == kOperations.end()) {
    const Words known(kOperations.begin(), std::ranges::find(kOperations, "run"));
    return bad_input("'op' must be one of " + join(known, ", "));
  }
  request.op = static_cast<Op>(name - kOperations.begin());
  switch (request.op) {
    case Op::submit:
      return parse_submit(object, defaults, request);
    case Op::cancel:
      return parse_cancel(object, request);
    case Op::hello:
      return parse_hello(object, request);
    case Op::run:
      return parse_run(object, request);
    case Op::control:
      return parse_control(object, request);
    case Op::take_over:
      request.pid = static_cast<pid_t>(RF_TRY(whole_of(object["pid"], "pid", INT32_MAX)));
      return Ok{};
    case Op::held:
      request.claim_number = static_cast<std::uint64_t>(object["claim"].integer().value_or(0));
      request.held = parse_reservation(object);
      return Ok{};
    case Op::input:
      RF_CHECK(parse_input(object, request));
      break;
    case Op::signal:
      RF_CHECK(parse_signal_request(object, request));
      break;
    case Op::resize:
      RF_CHECK(parse_resize(object, request));
      break;
    default:
      return check_keys(object, {"op"});
  }
  return request.id ? Status(Ok{}) : bad_input(quote(*name) + " needs the job's 'id'");
}

}  // namespace

Status parse_origin(JsonValue object, ClientOptions& origin) {
  origin.directory = RF_TRY(bytes_of(object, "directory"));
  if (!origin.directory.empty() &&
      (!origin.directory.starts_with('/') || origin.directory.find('\0') != std::string::npos))
    return bad_input("'directory' must be an absolute path");
  if (!object["umask"].is_null()) origin.umask = RF_TRY(whole_of(object["umask"], "umask", 0777));
  if (!object["environment"].is_null() || !object["environment_base64"].is_null())
    origin.environment = words_in(RF_TRY(bytes_of(object, "environment")));
  return Ok{};
}

void discard_request(std::optional<ClientRequest>& request) {
  if (request && request->size >= kSlowToFree) share_value(std::move(*request), kSlowToFree);
  request.reset();
}

ClientRequest decode_request(const Line& line, const Job& defaults, JsonReader& json) {
  ClientRequest request;
  request.size = line.text.size();
  const auto object = line.too_long ? bad_input("the line is longer than the limit of 64 MiB")
                                    : json.parse_object(line.text);
  const Status read = object ? parse_request(*object, defaults, request) : object.error();
  if (!read) request.problem = within("line " + std::to_string(line.number), read.error());
  return request;
}

}  // namespace ringfence
