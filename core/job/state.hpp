// The life of one job, as a pure function of the facts that arrive about it, in any order.
#pragma once

#include <cstdint>
#include <optional>

#include "core/record/report.hpp"

namespace ringfence {

enum class JobEvent : std::uint8_t {
  launched,     ///< The job's request has been sent to an init.
  rejected,     ///< The job cannot be launched, now or later.
  started,      ///< Init says that the program runs.
  timer,        ///< The timer that was last armed for the job is due.
  cancel,       ///< The caller wants the job stopped, with grace.
  kill,         ///< The caller wants the job stopped at once.
  overflow,     ///< A captured stream has passed `output_max`.
  report,       ///< Init reports that all the job's processes are gone.
  retryable,    ///< Init reports that the job did not start, but may on a retry.
  out_end,      ///< Nothing more will be read from stdout, and no read is in flight.
  err_end,      ///< The same for stderr.
  channel_end,  ///< No more frames will come.
  shim_gone,    ///< Init and all its descendants are dead.
};

enum class JobPhase : std::uint8_t { waiting, launched, done };
enum class JobTimer : std::uint8_t { none, deadline, backstop };

struct JobState {
  JobPhase phase = JobPhase::waiting;
  JobTimer timer = JobTimer::none;
  StopCause stop = StopCause::none;  ///< The first reason there was to stop the job.
  bool killed = false;
  bool overflowed = false;
  bool reported = false;
  bool retryable = false;
  bool out_ended = false;
  bool err_ended = false;
  bool channel_ended = false;
  bool shim_gone = false;

  bool processes_gone() const { return reported || retryable || (channel_ended && shim_gone); }
};

/// What the loop must do after a step.
struct JobCommands {
  bool arm_deadline = false;  ///< Start or restart the timer for `timeout`, if the job has one.
  bool send_stop = false;     ///< Send `state.stop`, without grace if `state.killed`.
  bool arm_backstop = false;  ///< Arm the timer that kills init if it does not answer the stop.
  bool kill_shim = false;
  bool drain = false;    ///< End both streams once what they hold now is read.
  bool requeue = false;  ///< Release the job's sandbox, and queue the job again.
  bool finish = false;   ///< Release the job's sandbox, and make the record.
};

JobCommands step(JobState& state, JobEvent event);

struct JobEnd {
  Outcome outcome = Outcome::lost;
  std::optional<Limit> limit;
};

/// Decides whether the job's exit code and stdout are those of a success. Nothing else does: all
/// others read `Record::succeeded`. Init calls this, since it publishes only a success's outputs.
void judge_exit(const Job& job, Record& measured);
/// What the record's `succeeded` will be, unless a later step fails. Call it after `judge_exit`.
bool is_success_so_far(const Report& report);

/// The outcome of a job that is done. `report` is null if init gave none.
JobEnd judge(const JobState& state, const Report* report);

}  // namespace ringfence
