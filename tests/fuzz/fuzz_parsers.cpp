// Built once for each parser, which RINGFENCE_FUZZ_TARGET names.
#include <cstdlib>

#include "core/support/text.hpp"
#include "core/wire/frame_stream.hpp"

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

}  // namespace ringfence

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ringfence::RINGFENCE_FUZZ_TARGET({data, size});
  return 0;
}
