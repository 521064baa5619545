// core/record holds what is reported about a job. Init sends a `Report` (report.hpp), from which
// the supervisor makes the public `Record`. capture.hpp keeps the job's output, hint.hpp words the
// hints, and event_queue.hpp holds events until the caller pulls them.
//
// This file describes each member of `Record` once, in `kRecordFields`. The code that writes and
// reads records as JSON (record.cpp), and that sends them from the shim, is driven by that table.
#pragma once

#include <string_view>
#include <tuple>

#include "core/support/member_count.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

template <class Value, bool Measured>
struct RecordField {
  /// Whether init supplies the field, in its report. Otherwise the supervisor does.
  static constexpr bool kMeasured = Measured;

  std::string_view name;
  Value Record::*member;
  bool (*is_written)(const Record&) = nullptr;  ///< If null, the field is always written.
};

template <class Value>
constexpr RecordField<Value, false> field(std::string_view name, Value Record::*member,
                                          bool (*is_written)(const Record&) = nullptr) {
  return {name, member, is_written};
}

template <class Value>
constexpr RecordField<Value, true> measured_field(std::string_view name, Value Record::*member,
                                                  bool (*is_written)(const Record&) = nullptr) {
  return {name, member, is_written};
}

constexpr bool has_shell_line(const Record& record) { return record.shell.has_value(); }
constexpr bool has_argv(const Record& record) { return !record.shell; }

template <auto kMember>
bool is_set(const Record& record) {
  return record.*kMember != std::remove_cvref_t<decltype(record.*kMember)>();
}

// In the order in which they are written.
inline constexpr std::tuple kRecordFields{
    field("id", &Record::id),
    field("seq", &Record::seq),
    field("key", &Record::key),
    field("attempt", &Record::attempt),
    field("final", &Record::final),
    field("argv", &Record::argv, has_argv),
    field("shell", &Record::shell, has_shell_line),
    field("outcome", &Record::outcome),
    measured_field("exit_code", &Record::exit_code),
    measured_field("signal", &Record::signal),
    field("limit", &Record::limit),
    field("error", &Record::error),
    measured_field("stdout", &Record::out),
    measured_field("stderr", &Record::err),
    measured_field("started_at", &Record::started_at),
    field("queued_s", &Record::queued),
    field("setup_s", &Record::setup),
    measured_field("wall_s", &Record::wall),
    measured_field("user_s", &Record::user),
    measured_field("sys_s", &Record::sys),
    measured_field("max_rss_bytes", &Record::max_rss_bytes),
    measured_field("memory_peak_bytes", &Record::memory_peak_bytes),
    field("host", &Record::host),
    field("jail", &Record::jail),
    field("enforced", &Record::enforced),
    field("unenforced", &Record::unenforced),
    measured_field("refusals", &Record::refusals),
    measured_field("cwd", &Record::cwd),
    field("produced", &Record::produced),
    measured_field("discarded", &Record::discarded),
    field("files", &Record::files),
    field("limits", &Record::limits),
    measured_field("denied", &Record::denied),
    field("labels", &Record::labels),
    measured_field("network", &Record::network),
    measured_field("counters", &Record::counters),
    measured_field("leftovers", &Record::leftovers),
    measured_field("rescued", &Record::rescued),
    field("identity", &Record::identity),
    measured_field("files_stamp", &Record::files_stamp),
    measured_field("preloaded", &Record::preloaded),
    measured_field("succeeded", &Record::verdict),
    measured_field("mismatch", &Record::mismatch),
    measured_field("success", &Record::success, is_set<&Record::success>),
    measured_field("stdout_file", &Record::stdout_file, is_set<&Record::stdout_file>),
    measured_field("stdout_stamp", &Record::stdout_stamp, is_set<&Record::stdout_stamp>),
    field("template", &Record::job_template, is_set<&Record::job_template>),
    field("batch_started_at", &Record::batch_started_at, is_set<&Record::batch_started_at>),
    field("machine", &Record::machine, is_set<&Record::machine>),
};
static_assert(std::tuple_size_v<decltype(kRecordFields)> == member_count<Record>(),
              "each member of Record needs a row in kRecordFields");

constexpr void for_each_field(auto visit) {
  std::apply([&](const auto&... each) { (visit(each), ...); }, kRecordFields);
}

constexpr void for_each_measured_field(auto visit) {
  for_each_field([&]<class Field>(const Field& each) {
    if constexpr (Field::kMeasured) visit(each);
  });
}

}  // namespace ringfence
