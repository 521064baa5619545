#include "tools/serve/request_decoder.hpp"

#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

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

}  // namespace

ClientRequest RequestDecoder::decode(const Line& line) {
  ClientRequest request;
  request.size = line.text.size();
  const Status read = line.too_long ? bad_input("the line is longer than the limit of 64 MiB")
                                    : parse(line.text, request);
  if (!read) request.problem = within("line " + std::to_string(line.number), read.error());
  return request;
}

Status RequestDecoder::parse(std::string_view line, ClientRequest& request) {
  const JsonValue object = RF_TRY(json_.parse_object(line));
  request.id = id_of(object["job"].is_object() ? object["job"]["id"] : object["id"]);
  const auto operation = object["op"].string();
  if (operation == "submit") return parse_submit(object, request);
  if (operation != "cancel") return bad_input(R"('op' must be "submit" or "cancel")");
  RF_CHECK(check_keys(object, {"op", "id"}));
  return request.id ? Status(Ok{}) : bad_input("a cancel needs the job's 'id'");
}

Status RequestDecoder::parse_submit(JsonValue object, ClientRequest& request) {
  const std::uint64_t seq = ++submits_;
  if (!request.id) request.id = std::to_string(seq);
  RF_CHECK(check_keys(object, {"op", "job", "stream"}));
  if (!object["job"].is_object()) return bad_input("a submit needs a 'job' object");
  const JsonValue stream = object["stream"];
  if (!stream.is_null() && !stream.boolean().has_value()) {
    return bad_input("'stream' must be true or false");
  }
  request.job = RF_TRY(parse_job(object["job"].to_json(), defaults_));
  request.job->seq = seq;
  request.job->report_start = true;
  request.job->stream_output = stream.boolean().value_or(false);
  return Ok{};
}

}  // namespace ringfence
