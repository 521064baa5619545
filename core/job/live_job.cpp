#include "core/job/live_job.hpp"

#include <cassert>
#include <cerrno>

#include "core/job/launch.hpp"

namespace ringfence {
namespace {

Capture capture_for(const Job& job) {
  return {job.output_keep, job.output_max.value_or(kDefaultOutputMax)};
}

}  // namespace

LiveJob::LiveJob(Job submitted_job, Instant now)
    : job(std::move(submitted_job)), submitted(now), captures{capture_for(job), capture_for(job)} {}

bool LiveJob::is_captured(std::size_t stream) const {
  return route_of(job, stream + 1) == Route::capture;
}

Record LiveJob::conclude(Jail jail, const std::string& host, Instant now) {
  assert(state.phase == JobPhase::done);
  const Verdict verdict = judge(state, report ? &*report : nullptr);
  Record record = report ? std::move(report->measured) : Record();
  copy_identity(job, record);
  record.outcome = verdict.outcome;
  record.limit = verdict.limit;
  if (verdict.outcome == Outcome::start_failed || verdict.outcome == Outcome::lost) {
    const auto& fault = report && report->fault ? report->fault : trouble;
    record.error = static_cast<Error>(
        fault.value_or(Fault{Stage::report, EPIPE, "the job's shim died without a report"}));
  }
  if (report) {
    record.enforced = report->enforced.names();
    record.unenforced = report->unenforced.names();
  }
  record.queued = admitted.value_or(now) - submitted;
  if (report && report->started && admitted) record.setup = *report->started - *admitted;
  if (is_captured(0)) record.out = captures[0].finish();
  if (is_captured(1)) record.err = captures[1].finish();
  if (captures[0].ran_out_of_memory() || captures[1].ran_out_of_memory()) mark_output_lost(record);
  record.jail = jail;
  record.host = host;
  return record;
}

}  // namespace ringfence
