#include "tools/bazel/action_end.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "ringfence/record.hpp"

namespace ringfence {
namespace {

using RecordJson = nlohmann::json;

template <class Number>
Number number_or(const RecordJson& value, Number otherwise) {
  return value.is_number() ? value.get<Number>() : otherwise;
}

void add_varint(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  bytes += static_cast<char>(number);
}

/// Encodes the record's resource usage as Bazel's `ResourceUsage` protocol buffer.
std::string usage_message(RecordJson& record) {
  std::string usage;
  const auto add = [&](unsigned field, std::uint64_t number) {
    add_varint(usage, field << 3U);
    add_varint(usage, number);
  };
  for (const auto& [field, name] : {std::pair{1U, "user_s"}, {3U, "sys_s"}}) {
    const auto micros = static_cast<std::uint64_t>(std::round(number_or(record[name], 0.0) * 1e6));
    add(field, micros / 1'000'000);
    add(field + 1, micros % 1'000'000);
  }
  add(5, number_or<std::uint64_t>(record["max_rss_bytes"], 0) / 1024);
  constexpr std::array<unsigned, kCounterNames.size()> kCounterFields{9, 10, 12, 13, 17, 18};
  for (std::size_t index = 0; index < kCounterFields.size(); ++index) {
    const std::string name(kCounterNames.at(index));
    add(kCounterFields.at(index), number_or<std::uint64_t>(record["counters"][name], 0));
  }
  return usage;
}

Status write_statistics(const std::string& path, const std::string& usage) {
  // This is an `ExecutionStatistics` message. 0x0A is the tag of its field 1, the usage.
  std::string message = "\x0A";
  add_varint(message, usage.size());
  // O_NOFOLLOW, because the action may have been able to put a symlink at this path.
  const Fd file =
      RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK));
  const auto written = write_all(file.get(), message + usage);
  return written ? Status(Ok{}) : os_error(Stage::result, "write", path, written.error().code);
}

}  // namespace

Result<int> finish_action(const SandboxOptions& options, const RunEnd& end) {
  RecordJson record = RecordJson::parse(end.record, nullptr, false);
  if (!record.is_object()) return kWrapperFailure;
  const RecordJson outcome = record["outcome"];
  const bool has_error = !record["error"].is_null();
  const bool is_bazels_timeout = outcome == "timed_out" && !has_error &&
                                 record["limits"]["timeout"] == options.timeout_seconds;
  // Say nothing of Bazel's own timeout: Bazel reports it, and stderr is part of the result.
  if (!is_bazels_timeout || !record["denied"].is_null()) say_all(end.messages);
  if (!options.statistics_path.empty())
    RF_CHECK(write_statistics(options.statistics_path, usage_message(record)));

  // A stopped action may still exit 0. Report a failure, unless Bazel itself asked for the stop.
  constexpr int kBySignal = 128;
  if (has_error || (outcome == "cancelled" && end.ending.signal == 0)) return kWrapperFailure;
  if (outcome == "limit_exceeded" || (outcome == "timed_out" && !is_bazels_timeout))
    return kBySignal + SIGKILL;
  if (record["succeeded"] == true) return 0;
  const int code = number_or(record["exit_code"], kBySignal + number_or(record["signal"], SIGKILL));
  return code == 0 && outcome == "exited" && record["succeeded"] == false ? 1 : code;
}

}  // namespace ringfence
