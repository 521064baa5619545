#include "core/wire/frames.hpp"

#include <cerrno>

#include "core/record/fields.hpp"
#include "core/support/text.hpp"
#include "core/wire/protocol.hpp"
#include "core/wire/proxy_messages.hpp"

namespace ringfence {

void members(auto& each, Is<Fault> auto& m) { each(m.stage, m.scope, m.code, m.message); }
void members(auto& each, Is<Output> auto& m) { each(m.bytes); }
void members(auto& each, Is<Mismatch> auto& m) { all_of(each, m, m.line, m.expected, m.actual); }
void members(auto& each, Is<Record> auto& record) {
  for_each_measured_field([&](const auto& field) { each(record.*field.member); });
}
void members(auto& each, Is<Hint> auto& m) {
  all_of(each, m, m.fact, m.subject, m.detail, m.cures, m.started_at_home, m.unlisted);
}
void members(auto& each, Is<Report> auto& m) {
  all_of(each, m, m.fault, m.reusable, m.stop, m.limit, m.started, m.enforced, m.unenforced,
         m.measured, m.produced_bytes, m.collected, m.hints);
}
void members(auto& each, Is<Frame> auto& m) { all_of(each, m, m.kind, m.number, m.report); }

namespace {

using FrameLength = std::uint32_t;
constexpr std::string_view kHelloStart = R"({"frame":"hello","number":)";

Fault malformed(std::string_view why) {
  return {Stage::report, EPROTO, "the shim sent a malformed frame: " + std::string(why)};
}

/// Checks ranges, since the supervisor indexes tables with these values and adds to `started`.
bool is_in_range(const Frame& frame) {
  const Report& report = frame.report;
  const Instant started = report.started.value_or(Instant());
  return frame.kind <= FrameKind::report && report.stop <= StopCause::limit &&
         report.limit <= Limit::output_max && started >= Instant() &&
         started < Instant::max() / 2 &&
         (!report.fault ||
          (report.fault->stage <= kLastStage && report.fault->scope <= Scope::host));
}

bool is_complete(const Frame& frame) {
  const Report& report = frame.report;
  if (frame.kind == FrameKind::failed) return report.fault.has_value();
  if (frame.kind == FrameKind::started) return report.started.has_value();
  if (frame.kind != FrameKind::report) return true;
  if (!report.started) return report.fault || report.stop != StopCause::none;
  const auto is_up_to = [](int number, int most) { return number >= 0 && number <= most; };
  const Record& end = report.measured;
  return end.signal ? !end.exit_code && is_up_to(*end.signal, 127)
                    : is_up_to(end.exit_code.value_or(-1), 255);
}

}  // namespace

std::string encode_frame(const Frame& frame) {
  const std::string body = pack(frame);
  return pack(static_cast<FrameLength>(body.size())) + body;
}

Fallible<> FrameStream::feed(std::string_view bytes, std::vector<Frame>& frames) {
  std::string joined = std::exchange(partial_, {});
  if (!joined.empty()) bytes = joined += bytes;
  while (const auto length = unpack<FrameLength>(bytes.substr(0, sizeof(FrameLength)))) {
    if (*length > kMaxFrame) return malformed("it is over 1 MiB");
    if (bytes.size() - sizeof *length < *length) break;
    auto frame = unpack<Frame>(bytes.substr(sizeof *length, *length));
    if (!frame || !is_in_range(*frame)) return malformed("it cannot be read");
    if (!is_complete(*frame)) return malformed("it lacks a status");
    frames.push_back(std::move(*frame));
    bytes.remove_prefix(sizeof *length + *length);
  }
  partial_ = bytes;
  return Ok{};
}

std::string encode_hello(int version) {
  return std::string(kHelloStart) + std::to_string(version) + "}\n";
}

std::optional<int> decode_hello(std::string_view packet) {
  if (!packet.starts_with(kHelloStart)) return std::nullopt;
  packet.remove_prefix(kHelloStart.size());
  return to_number<int>(packet.substr(0, packet.find_first_of(",}")));
}

}  // namespace ringfence
