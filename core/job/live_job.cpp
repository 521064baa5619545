#include "core/job/live_job.hpp"

#include <cerrno>

namespace ringfence {
namespace {

Capture capture_for(const Job& job) {
  return {job.output_keep, job.output_max.value_or(kDefaultOutputMax)};
}

void copy_measures(Report& report, Record& record) {
  record.exit_code = report.exit_code;
  record.signal = report.signal;
  if (report.started_since_epoch) {
    record.started_at.emplace(
        std::chrono::floor<std::chrono::microseconds>(*report.started_since_epoch));
  }
  record.wall = report.wall;
  record.user = report.user;
  record.sys = report.sys;
  record.max_rss_bytes = report.max_rss;
  record.memory_peak_bytes = report.memory_peak;
  record.out.bytes = report.out_bytes;
  record.err.bytes = report.err_bytes;
  record.enforced = report.enforced.names();
  record.unenforced = report.unenforced.names();
  record.refusals = std::move(report.refusals);
}

}  // namespace

LiveJob::LiveJob(Job submitted_job, Instant now)
    : job(std::move(submitted_job)), submitted(now), captures{capture_for(job), capture_for(job)} {}

bool LiveJob::is_captured(std::size_t stream) const {
  return !job.inherit_streams && (stream == 0 ? job.stdout_file : job.stderr_file).empty();
}

Record LiveJob::conclude(Jail jail, const std::string& host, Instant now) {
  Record record;
  const Verdict verdict = judge(state, report ? &*report : nullptr);
  record.outcome = verdict.outcome;
  record.limit = verdict.limit;
  if (verdict.outcome == Outcome::start_failed || verdict.outcome == Outcome::lost) {
    const auto& fault = report && report->fault ? report->fault : trouble;
    record.error = static_cast<Error>(
        fault.value_or(Fault{Stage::report, EPIPE, "the job's shim died without a report"}));
  }
  if (report) copy_measures(*report, record);
  record.queued = admitted.value_or(now) - submitted;
  if (report && report->started && admitted) record.setup = *report->started - *admitted;
  if (is_captured(0)) record.out = captures[0].finish();
  if (is_captured(1)) record.err = captures[1].finish();

  record.id = std::move(job.id);
  record.seq = job.seq;
  record.key = std::move(job.key);
  record.attempt = job.attempt;
  record.argv = std::move(job.argv);
  record.shell = std::move(job.shell);
  record.jail = jail;
  record.host = host;
  return record;
}

}  // namespace ringfence
