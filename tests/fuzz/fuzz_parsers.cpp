// Built once for each parser, which RINGFENCE_FUZZ_TARGET names.
#include <cstdlib>

#include "core/support/text.hpp"
#include "core/wire/frame_stream.hpp"
#include "core/wire/requests.hpp"
#include "tools/input/json_splitter.hpp"
#include "tools/input/shell_pattern.hpp"
#include "tools/serve/request_decoder.hpp"

namespace ringfence {

void require(bool holds) {
  if (!holds) std::abort();
}

/// Where the bytes are cut must make no difference.
void fuzz_frame(std::string_view bytes) {
  JsonReader reader;
  std::vector<Frame> whole;
  std::vector<Frame> halved;
  const bool accepted = static_cast<bool>(FrameStream().feed(bytes, reader, whole));
  FrameStream stream;
  const std::size_t half = bytes.size() / 2;
  require(accepted == (stream.feed(bytes.substr(0, half), reader, halved) &&
                       stream.feed(bytes.substr(half), reader, halved)));
  require(whole.size() == halved.size());
  for (const Frame& frame : whole) require(is_utf8(encode_frame(frame)));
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

/// A request to `serve` is a sound job, a cancel with an id, or a problem that can be shown.
void fuzz_serve(std::string_view bytes) {
  const Job defaults;
  const ClientRequest request = RequestDecoder(defaults).decode({bytes, 1});
  if (request.problem) return require(!request.job && is_utf8(request.problem->message));
  require((request.id || request.op >= ClientRequest::Op::stats) &&
          (!request.job || check_job(*request.job)));
}

/// What the shim accepts, it would accept again as the same.
void fuzz_request(std::string_view bytes) {
  // Laid over a sound launch too, since chance would seldom get that far.
  std::string overlaid = encode_request(Launch{{.argv = {"a", "b"}, .read = {"c"}}, {"D=e"}});
  if (!bytes.empty()) {
    const std::size_t at = static_cast<unsigned char>(bytes[0]) % overlaid.size();
    overlaid.replace(at, bytes.size() - 1, bytes.substr(1));
  }
  for (const std::string_view message : {bytes, std::string_view(overlaid)}) {
    const auto request = decode_request(message);
    if (!request) continue;
    const std::string encoded = encode_request(*request);
    const auto again = decode_request(encoded);
    require(again && encode_request(*again) == encoded);
  }
}

}  // namespace ringfence

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ringfence::RINGFENCE_FUZZ_TARGET({data, size});
  return 0;
}
