#include "core/job/live_job.hpp"

#include <cassert>
#include <cerrno>

#include "core/job/keys.hpp"
#include "core/job/launch.hpp"

namespace ringfence {
namespace {

Capture capture_for(const Job& job) {
  return {job.output_keep.value_or(kDefaultStreamKeep), job.output_max.value_or(kDefaultOutputMax)};
}

/// Init may have counted bytes that it did not pass on.
void finish_capture(Capture& capture, Output& output) {
  const auto counted = output.bytes;
  output = capture.finish();
  if (counted > output.bytes) output = {std::move(output.kept), counted, true};
}

void list_limits(const Job& job, Record& record) {
  for_each_key([&]<class Key>(const Key& key) {
    if constexpr (kHasSyntax<Key, syntax::Time, syntax::Size, syntax::Count>) {
      const std::optional amount = job.*key.member;
      if (key.traits.is_limit && amount) record.limits.emplace(key.option.key, *amount);
    }
  });
  if (record.leftovers > 0U) record.limits.emplace(key_name(&Job::grace), job.grace);
  if (record.limit == Limit::output_max)
    record.limits.emplace(key_name(&Job::output_max), kDefaultOutputMax);
}

}  // namespace

LiveJob::LiveJob(Job&& submitted_job, Instant now)
    : job(std::move(submitted_job)), submitted(now), captures{capture_for(job), capture_for(job)} {}

bool LiveJob::is_captured(std::size_t stream) const {
  return route_of(job, stream + 1) == Route::capture;
}

Record LiveJob::conclude(Jail jail, const std::string& host, Instant now) {
  assert(state.phase == JobPhase::done);
  const JobEnd end = judge(state, report ? &*report : nullptr);
  Record record = report ? std::move(report->measured) : Record();
  copy_identity(job, record);
  record.outcome = end.outcome;
  record.limit = end.limit;
  if (end.outcome == Outcome::start_failed || end.outcome == Outcome::lost ||
      end.outcome == Outcome::output_failed ||
      (report && report->fault && report->fault->stage == Stage::proxy)) {
    const auto& fault = report && report->fault ? report->fault : failure;
    record.error = static_cast<Error>(fault.value_or(
        Fault{Stage::report, EPIPE,
              "the job's sandbox died before it reported how the job ended; run the job again"}));
  }
  if (report) {
    record.enforced = report->enforced.names();
    record.unenforced = report->unenforced.names();
  }
  if (report && report->started) list_limits(job, record);
  for (const std::string& path : job.collect) record.files.try_emplace(path);
  record.queued = admitted.value_or(now) - submitted;
  if (report && report->started && admitted) record.setup = *report->started - *admitted;
  if (is_captured(0)) finish_capture(captures[0], record.out);
  if (is_captured(1)) finish_capture(captures[1], record.err);
  if (captures[0].ran_out_of_memory() || captures[1].ran_out_of_memory()) mark_output_lost(record);
  record.jail = jail;
  record.host = host;
  return record;
}

}  // namespace ringfence
