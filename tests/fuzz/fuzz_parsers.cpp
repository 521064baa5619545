// Built once for each parser, which RINGFENCE_FUZZ_TARGET names.
#include <cstdlib>

#include "core/egress/upstream.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/wire/frames.hpp"
#include "core/wire/requests.hpp"
#include "shim/proxy/name_table.hpp"
#include "shim/proxy/syn.hpp"
#include "shim/proxy/traffic_guard.hpp"
#include "tools/input/json_splitter.hpp"
#include "tools/input/sheet.hpp"
#include "tools/input/shell_pattern.hpp"
#include "tools/serve/request_decoder.hpp"

namespace ringfence {

void require(bool holds) {
  if (!holds) std::abort();
}

/// Chance would seldom make a sound packed message, so the input is laid over one. Its first byte
/// says where.
std::string overlay(std::string message, std::string_view input) {
  if (input.empty()) return message;
  const std::size_t at = static_cast<unsigned char>(input[0]) % message.size();
  return message.replace(at, input.size() - 1, input.substr(1));
}

/// Where the bytes are cut must make no difference.
void fuzz_frame(std::string_view input) {
  const std::string bytes = overlay(encode_frame({FrameKind::ready, 0, {}}), input);
  std::vector<Frame> whole;
  std::vector<Frame> halved;
  const bool accepted = static_cast<bool>(FrameStream().feed(bytes, whole));
  FrameStream stream;
  const std::size_t half = bytes.size() / 2;
  require(accepted ==
          (stream.feed(bytes.substr(0, half), halved) && stream.feed(bytes.substr(half), halved)));
  require(whole.size() == halved.size());
  for (const Frame& frame : whole) {
    if (frame.report.fault) require(!stage_name(frame.report.fault->stage).empty());
    require(static_cast<bool>(FrameStream().feed(encode_frame(frame), halved)));
  }
}

void fuzz_job(std::string_view bytes) {
  const auto job = parse_job(bytes);
  require(job ? job_key(*job).size() == 32 : is_utf8(job.error().message));
  if (const auto record = parse_record(bytes))
    require(static_cast<bool>(parse_record(to_json(*record))));
}

void fuzz_duration(std::string_view bytes) {
  if (const auto duration = parse_duration(bytes)) require(*duration >= Duration::zero());
  if (const auto size = parse_size(bytes)) require(*parse_size(std::to_string(*size)) == *size);
}

/// Whatever comes before it, a sound line gives its object.
void fuzz_splitter(std::string_view bytes) {
  constexpr std::string_view kSound = R"({"sound":1})";
  JsonSplitter splitter;
  std::uint64_t number = 0;
  for (const std::string_view line : split(bytes, '\n')) splitter.feed({line, ++number});
  // The first ends a document that was waiting for an object as a value.
  splitter.feed({kSound, ++number});
  splitter.feed({kSound, ++number});
  splitter.finish();
  bool found = false;
  while (const auto document = splitter.take()) {
    require(document->problem ? is_utf8(*document->problem) : document->text.starts_with('{'));
    found = found || (document->line == number && document->text == kSound && !document->problem);
  }
  require(found);
}

/// An item reaches the line only as a quoted word, so what it holds changes nothing around it.
void fuzz_shell(std::string_view bytes) {
  const std::string mild = "\1 \1";
  const std::string wild = "\1'\"$(a)`b`;\\\n\1";
  const auto pattern = ShellPattern::parse(bytes);
  if (!pattern || bytes.find('\1') != std::string_view::npos) return;
  for (const Placeholder& placeholder : pattern->placeholders()) {
    if (!placeholder.check(1)) return;
  }
  auto expected = pattern->expand({{mild}, 1, 1});
  const auto expanded = pattern->expand({{wild}, 1, 1});
  require(static_cast<bool>(expected) == static_cast<bool>(expanded));
  if (!expanded) return;
  for (std::size_t at = 0; (at = expected->find(shell_quote(mild), at)) != std::string::npos;) {
    expected->replace(at, shell_quote(mild).size(), shell_quote(wild));
  }
  require(*expected == *expanded);
}

/// A sheet has one cell in each row for each of its names, or else a message that can be shown.
void fuzz_sheet(std::string_view bytes) {
  const auto sheet = Sheet::parse(std::string(bytes) + '\n', {.names = {"a"}});
  if (!sheet) return require(is_utf8(sheet.error().message));
  require(!sheet->names.empty() && sheet->names.size() == sheet->columns.size());
  for (const auto& column : sheet->columns) require(column.size() == sheet->columns[0].size());
}

/// A request to `serve` is a sound job, a cancel with an id, or a problem that can be shown.
void fuzz_serve(std::string_view bytes) {
  const Job defaults;
  JsonReader json(kMostRequestValues);
  const ClientRequest request = decode_request({bytes, 1}, defaults, json);
  if (request.problem) return require(!request.job && is_utf8(request.problem->message));
  require((request.id || request.job || !request.numbers.empty() || !request.labels.empty() ||
           request.op >= ClientRequest::Op::stats) &&
          (!request.job || check_job(*request.job)));
}

/// What the shim accepts, it would accept again as the same.
void fuzz_request(std::string_view bytes) {
  const std::string overlaid =
      overlay(encode_request(Launch{{.argv = {"a", "b"}, .read = {"c"}}, {"D=e"}}), bytes);
  for (const std::string_view message : {bytes, std::string_view(overlaid)}) {
    const auto request = decode_request(message);
    if (!request) continue;
    const std::string encoded = encode_request(*request);
    const auto again = decode_request(encoded);
    require(again && encode_request(*again) == encoded);
  }
}

/// A rule, and on the next line a path. Whatever the rule allows, it also denies.
void fuzz_rule(std::string_view bytes) {
  const auto lines = split_all(bytes, '\n');
  (void)UpstreamProxy::parse(lines[0]);
  Job job;
  job.allow = job.deny = {std::string(lines[0])};
  const auto policy = EgressPolicy::of(job);
  if (!policy) return require(is_utf8(policy.error().message));
  const auto path = UrlPath::of_request(lines.back());
  if (!path) return;
  require(UrlPath::of_request(path->to_forward())->to_forward() == path->to_forward());
  require(UrlPath::of_rule(path->to_rule()) && printable(path->to_log()) == path->to_log());
  require(!policy->judge_request({"x.a.com", {}, 80}, "GET", *path).allowed);
}

/// The first byte chooses the rule and the size of pieces. Then 0xFF parts the job's turns from the
/// server's. Under the rule for a path, a server gets that path first, or nothing.
void fuzz_traffic(std::string_view bytes) {
  if (bytes.empty()) return;
  const bool by_path = (bytes[0] & 1) != 0;
  const std::size_t piece = static_cast<unsigned char>(bytes[0]) / 2U + 1;
  Job job;
  job.allow = {by_path ? "method=POST path=/a/*" : "a.com"};
  const EgressPolicy policy = *EgressPolicy::of(job);
  TrafficGuard guard({policy, {"a.com", {}, 80}}, [](const Decision& decision) {
    require(decision.path.find('?') == std::string::npos);
    return decision.ruling.allowed;
  });
  bool is_jobs_turn = true;
  for (const std::string_view turn : split_all(bytes.substr(1), '\xFF')) {
    for (std::size_t at = 0; at < turn.size(); at += piece)
      is_jobs_turn ? guard.from_job(turn.substr(at, piece))
                   : guard.from_server(turn.substr(at, piece));
    is_jobs_turn = !is_jobs_turn;
  }
  if (!by_path || guard.to_server.empty()) return;
  const auto words = split(guard.to_server, ' ');
  const auto path = UrlPath::of_request(words[1].substr(0, words[1].find('?')));
  require(upper_case(words[0]) == "POST" && path && path->to_log().starts_with("/a/"));
}

void fuzz_packet(std::string_view bytes) {
  const auto reply = NameTable().answer(bytes);
  require(!reply || reply->starts_with(bytes.substr(0, 2)));
  for (const IpAddress& to : {IpAddress::v4(1), IpAddress()}) {
    const auto syn = Syn::in({{}, to, std::string(bytes)});
    require(!syn || syn->header.size() >= 20);
  }
}

/// Each has a directory of seeds.
auto chosen_target() {
  const std::map<std::string, void (*)(std::string_view)> targets{
      {"duration", fuzz_duration}, {"frame", fuzz_frame},     {"job", fuzz_job},
      {"packet", fuzz_packet},     {"request", fuzz_request}, {"rule", fuzz_rule},
      {"serve", fuzz_serve},       {"sheet", fuzz_sheet},     {"shell", fuzz_shell},
      {"splitter", fuzz_splitter}, {"traffic", fuzz_traffic}};
  return targets.at(environment_variable("RINGFENCE_FUZZ_TARGET").value_or(""));
}

}  // namespace ringfence

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto target = ringfence::chosen_target();
  target({data, size});
  return 0;
}
