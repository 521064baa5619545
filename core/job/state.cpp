#include "core/job/state.hpp"

namespace ringfence {
namespace {

JobCommands step_waiting(JobState& state, JobEvent event) {
  if (event == JobEvent::launched) {
    state.phase = JobPhase::launched;
    state.timer = JobTimer::deadline;
    return {.arm_deadline = true};
  }
  if (event == JobEvent::cancel || event == JobEvent::kill) {
    state.stop = StopCause::cancel;
  } else if (event != JobEvent::rejected) {
    return {};
  }
  state.phase = JobPhase::done;
  return {.finish = true};
}

JobCommands request_stop(JobState& state, StopCause cause, bool at_once) {
  const bool first = state.stop == StopCause::none;
  const bool escalates = at_once && !state.killed;
  if (first) state.stop = cause;
  state.killed = state.killed || at_once;
  if (state.processes_gone() || (!first && !escalates)) return {};
  state.timer = JobTimer::backstop;
  return {.send_stop = true, .arm_backstop = true};
}

JobCommands on_timer(JobState& state) {
  const JobTimer due = state.timer;
  state.timer = JobTimer::none;
  if (due == JobTimer::deadline) return request_stop(state, StopCause::deadline, false);
  return {.kill_shim = due == JobTimer::backstop && !state.processes_gone()};
}

JobCommands note(JobState& state, JobEvent event) {
  switch (event) {
    case JobEvent::started:
      if (state.stop != StopCause::none) return {};
      state.timer = JobTimer::deadline;
      return {.arm_deadline = true};
    case JobEvent::timer:
      return on_timer(state);
    case JobEvent::cancel:
      return request_stop(state, StopCause::cancel, false);
    case JobEvent::kill:
      return request_stop(state, StopCause::cancel, true);
    case JobEvent::overflow:
      state.overflowed = true;
      return request_stop(state, StopCause::limit, true);
    case JobEvent::report:
      state.reported = true;
      break;
    case JobEvent::retryable:
      state.retryable = true;
      break;
    case JobEvent::out_end:
      state.out_ended = true;
      break;
    case JobEvent::err_end:
      state.err_ended = true;
      break;
    case JobEvent::channel_end:
      state.channel_ended = true;
      // An init that can no longer report must not keep the job alive.
      return {.kill_shim = !state.processes_gone()};
    case JobEvent::shim_gone:
      state.shim_gone = true;
      break;
    case JobEvent::launched:
    case JobEvent::rejected:
      break;
  }
  return {};
}

JobEnd judge_unstarted(StopCause stop) {
  if (stop == StopCause::none) return {Outcome::start_failed, {}};
  return {stop == StopCause::deadline ? Outcome::timed_out : Outcome::cancelled, {}};
}

JobEnd judge_ended(const Report& report, bool overflowed) {
  // Init reports a limit only if it came before any stop, and either killed the job or was hit by a
  // job that then failed.
  const bool yields_to_faults = report.limit == Limit::pids || report.limit == Limit::file_size;
  if (report.limit && !yields_to_faults) return {Outcome::limit_exceeded, report.limit};
  if (report.stop == StopCause::deadline) return {Outcome::timed_out, {}};
  if (report.stop == StopCause::cancel) return {Outcome::cancelled, {}};
  if (overflowed) return {Outcome::limit_exceeded, Limit::output_max};
  if (report.fault)
    return {report.fault->stage == Stage::produce ? Outcome::output_failed : Outcome::lost, {}};
  if (report.limit) return {Outcome::limit_exceeded, report.limit};
  return {report.measured.signal ? Outcome::signaled : Outcome::exited, {}};
}

}  // namespace

JobCommands step(JobState& state, JobEvent event) {
  if (state.phase == JobPhase::waiting) return step_waiting(state, event);
  if (state.phase == JobPhase::done) return {};

  const bool was_gone = state.processes_gone();
  JobCommands commands = note(state, event);
  if (!state.processes_gone()) return commands;
  if (!state.out_ended || !state.err_ended) {
    // A process outside the job may hold a pipe open, so drain the pipes and do not wait for EOF.
    commands.drain = !was_gone;
    return commands;
  }
  if (state.retryable && state.stop == StopCause::none) {
    state = {};
    return {.requeue = true};
  }
  state.phase = JobPhase::done;
  return {.finish = true};
}

void judge_exit(const Job& job, Record& measured) {
  measured.success = job.success;
  measured.verdict = measured.has_success_code() && !measured.mismatch;
}

bool is_success_so_far(const Report& report) {
  return judge_ended(report, false).outcome == Outcome::exited && report.measured.verdict == true;
}

JobEnd judge(const JobState& state, const Report* report) {
  const bool launched = state.out_ended;
  if (!launched || state.retryable) return judge_unstarted(state.stop);
  if (report == nullptr) return {Outcome::lost, {}};
  if (report->started) return judge_ended(*report, state.overflowed);
  return judge_unstarted(report->stop);
}

}  // namespace ringfence
