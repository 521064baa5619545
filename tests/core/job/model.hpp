// A model of all that surrounds one job: its program, its init, its pipes and its caller. It knows
// what really happened, and checks the state machine's commands and record against that.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <string>
#include <vector>

#include "core/job/live_job.hpp"

namespace ringfence {

enum class Move : std::uint8_t {
  // These always happen in the end, if they can.
  launch,
  program_starts,
  program_exits,
  init_reads_stop,
  init_reports,
  frame_arrives,
  stdout_is_read,
  stderr_is_read,
  channel_ends,
  pidfd_fires,
  // These may never happen.
  program_writes,
  start_fails,
  start_is_retryable,
  init_dies,
  timer_fires,
  cancel,
  kill,
};

class JobModel {
 public:
  JobModel(bool overflows, bool outsider_holds_pipes)
      : live_(job_with_limit(overflows ? 1 : 100), Instant()),
        pipes_never_end_(outsider_holds_pipes) {}

  std::vector<Move> possible_moves() const {
    std::vector<Move> moves;
    for (auto move = Move::launch; move <= Move::kill;
         move = static_cast<Move>(static_cast<int>(move) + 1)) {
      if (can(move)) moves.push_back(move);
    }
    return moves;
  }

  bool must_move() const {
    return std::ranges::any_of(possible_moves(),
                               [](Move move) { return move <= Move::pidfd_fires; });
  }

  void make(Move move) {
    history += std::to_string(static_cast<int>(move)) + ' ';
    move_world(move);
    move_supervisor(move);
  }

  std::string fingerprint() const {
    const JobState& s = live_.state;
    std::string text = unread_[0] + '|' + unread_[1] + '|' + written_[0] + '|';
    for (const int fact : std::initializer_list<int>{static_cast<int>(s.phase),
                                                     static_cast<int>(s.timer),
                                                     static_cast<int>(s.stop),
                                                     s.killed,
                                                     s.overflowed,
                                                     s.reported,
                                                     s.retryable,
                                                     s.out_ended,
                                                     s.err_ended,
                                                     s.channel_ended,
                                                     s.shim_gone,
                                                     static_cast<int>(program_),
                                                     static_cast<int>(truth_.stop),
                                                     truth_.measured.signal.has_value(),
                                                     truth_.fault.has_value(),
                                                     truth_.retryable(),
                                                     init_is_dead_,
                                                     init_has_reported_,
                                                     draining_,
                                                     timer_is_set_,
                                                     wants_retry_,
                                                     cancelled_,
                                                     killed_,
                                                     pipes_never_end_,
                                                     static_cast<int>(*live_.job.output_max)}) {
      text += static_cast<char>('0' + fact);
    }
    for (const JobEvent frame : frames_) text += static_cast<char>('a' + static_cast<int>(frame));
    for (const StopCause stop : stops_) text += static_cast<char>('A' + static_cast<int>(stop));
    return text;
  }

  bool holds_a_slot() const { return live_.state.phase == JobPhase::launched; }

  std::optional<Record> record;
  std::string violation;
  std::string history;

 private:
  enum class ProgramState : std::uint8_t { unborn, running, over };

  static Job job_with_limit(std::uint64_t output_max) {
    Job job;
    job.output_max = output_max;
    return job;
  }

  bool can(Move move) const {
    const JobState& state = live_.state;
    if (move == Move::cancel) return !cancelled_;
    if (move == Move::kill) return !killed_;
    if (move == Move::launch) return state.phase == JobPhase::waiting;
    if (!holds_a_slot()) return false;
    const bool working = !init_is_dead_ && !init_has_reported_;
    const bool pipes_closed = !working && !pipes_never_end_;
    switch (move) {
      case Move::program_starts:
      case Move::start_fails:
        return working && program_ == ProgramState::unborn;
      case Move::start_is_retryable:
        return working && program_ == ProgramState::unborn && !wants_retry_;
      case Move::program_writes:
        return program_ == ProgramState::running && written_[0].size() < 2;
      case Move::program_exits:
        return program_ == ProgramState::running;
      case Move::init_reads_stop:
        return working && program_ != ProgramState::unborn && !stops_.empty();
      case Move::init_reports:
        return working && program_ == ProgramState::over;
      case Move::frame_arrives:
        return !frames_.empty();
      case Move::stdout_is_read:
        return !state.out_ended && (!unread_[0].empty() || pipes_closed || draining_);
      case Move::stderr_is_read:
        return !state.err_ended && (!unread_[1].empty() || pipes_closed || draining_);
      case Move::channel_ends:
        return init_is_dead_ && frames_.empty() && !state.channel_ended;
      case Move::pidfd_fires:
        return init_is_dead_ && !state.shim_gone;
      case Move::init_dies:
        return !init_is_dead_;
      default:
        return timer_is_set_;
    }
  }

  void move_world(Move move) {
    if (move == Move::program_starts) {
      program_ = ProgramState::running;
      truth_.started = Instant(1);
      frames_.push_back(JobEvent::started);
    } else if (move == Move::start_fails || move == Move::start_is_retryable) {
      program_ = ProgramState::over;
      truth_.fault = Fault{Stage::spawn, move == Move::start_is_retryable ? EAGAIN : EINVAL, ""};
      wants_retry_ = wants_retry_ || truth_.retryable();
    } else if (move == Move::program_writes) {
      const auto byte = static_cast<char>('a' + written_[0].size());
      for (auto* text : {&written_, &unread_}) {
        for (std::string& stream : *text) stream += byte;
      }
    } else if (move == Move::program_exits) {
      program_ = ProgramState::over;
      // A program that was told to stop may still exit as if nothing had happened.
      (written_[0].size() == 1 ? truth_.measured.signal : truth_.measured.exit_code) = 9;
    } else if (move == Move::init_reads_stop) {
      if (program_ == ProgramState::running && truth_.stop == StopCause::none)
        truth_.stop = stops_.front();
      stops_.pop_front();
    } else if (move == Move::init_reports) {
      init_has_reported_ = true;
      frames_.push_back(truth_.retryable() ? JobEvent::retryable : JobEvent::report);
    } else if (move == Move::init_dies) {
      kill_init();
    }
  }

  void move_supervisor(Move move) {
    if (move == Move::launch) apply(JobEvent::launched);
    if (move == Move::channel_ends) apply(JobEvent::channel_end);
    if (move == Move::pidfd_fires) apply(JobEvent::shim_gone);
    if (move == Move::stdout_is_read) read(0);
    if (move == Move::stderr_is_read) read(1);
    if (move == Move::timer_fires && std::exchange(timer_is_set_, false)) apply(JobEvent::timer);
    if (move == Move::cancel && !std::exchange(cancelled_, true)) apply(JobEvent::cancel);
    if (move == Move::kill && !std::exchange(killed_, true)) apply(JobEvent::kill);
    if (move != Move::frame_arrives) return;
    const JobEvent event = frames_.front();
    frames_.pop_front();
    if (event != JobEvent::started) live_.report = truth_;
    apply(event);
  }

  void kill_init() {
    init_is_dead_ = true;
    program_ = ProgramState::over;
  }

  void read(std::size_t stream) {
    const std::string bytes = std::exchange(unread_.at(stream), {});
    live_.captures.at(stream).append(bytes);
    if (live_.captures.at(stream).overflowed()) apply(JobEvent::overflow);
    if (bytes.empty()) apply(stream == 0 ? JobEvent::out_end : JobEvent::err_end);
  }

  static StopCause stop_for(JobEvent event) {
    if (event == JobEvent::timer) return StopCause::deadline;
    return event == JobEvent::cancel || event == JobEvent::kill ? StopCause::cancel
                                                                : StopCause::none;
  }

  void require(bool holds, const char* what) {
    if (!holds) violation = what;
  }

  void apply(JobEvent event) {
    const bool had_slot = holds_a_slot();
    const JobCommands commands = step(live_.state, event);
    require(had_slot || !(commands.send_stop || commands.kill_shim),
            "a command for another job's sandbox");
    timer_is_set_ = timer_is_set_ || commands.arm_deadline || commands.arm_backstop;
    draining_ = draining_ || commands.drain;
    require(!commands.drain || program_ == ProgramState::over,
            "drained while it could still write");
    if (commands.send_stop) stops_.push_back(live_.state.stop);
    if (first_stop_ == StopCause::none) first_stop_ = stop_for(event);
    if (commands.kill_shim) kill_init();
    if (had_slot && (commands.finish || commands.requeue)) {
      require(program_ == ProgramState::over, "slot freed with a process alive");
      require(unread_[0].empty() && unread_[1].empty(), "slot freed with output unread");
      require(frames_.empty(), "slot freed with a report unread");
    }
    if (commands.requeue) start_over();
    if (!commands.finish) return;
    require(!record, "a second record");
    record = live_.conclude(Jail::none, "", Instant());
    check(*record, had_slot);
  }

  void start_over() {
    require(!truth_.started && !cancelled_ && !killed_,
            "run again after it started or was stopped");
    truth_ = {};
    live_.report.reset();
    program_ = ProgramState::unborn;
    stops_.clear();
    init_is_dead_ = init_has_reported_ = draining_ = timer_is_set_ = false;
  }

  Outcome true_outcome(bool was_launched) const {
    if (!was_launched) return Outcome::cancelled;
    if (truth_.retryable() && init_has_reported_) {
      return first_stop_ == StopCause::deadline ? Outcome::timed_out : Outcome::cancelled;
    }
    if (!init_has_reported_) return Outcome::lost;
    if (!truth_.started) return Outcome::start_failed;
    if (truth_.stop == StopCause::deadline) return Outcome::timed_out;
    if (truth_.stop == StopCause::cancel) return Outcome::cancelled;
    if (written_[0].size() > *live_.job.output_max) return Outcome::limit_exceeded;
    return truth_.measured.signal ? Outcome::signaled : Outcome::exited;
  }

  void check(const Record& made, bool was_launched) {
    require(made.outcome == true_outcome(was_launched), "a wrong outcome");
    if (init_has_reported_) {
      require(made.exit_code == truth_.measured.exit_code && made.signal == truth_.measured.signal,
              "a lost status");
    }
    for (const Output* output : {&made.out, &made.err}) {
      require(output->bytes == written_[0].size(), "a wrong byte count");
      require(output->kept == written_[0].substr(0, *live_.job.output_max), "a lost byte");
    }
  }

  LiveJob live_;
  Report truth_;
  ProgramState program_ = ProgramState::unborn;
  std::array<std::string, 2> written_, unread_;
  std::deque<JobEvent> frames_;
  std::deque<StopCause> stops_;
  StopCause first_stop_ = StopCause::none;
  bool pipes_never_end_;
  bool init_is_dead_ = false;
  bool init_has_reported_ = false;
  bool draining_ = false;
  bool timer_is_set_ = false;
  bool wants_retry_ = false;
  bool cancelled_ = false;
  bool killed_ = false;
};

}  // namespace ringfence
