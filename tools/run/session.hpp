// tools/run runs one job for one caller, on the caller's own streams. `ringfence run`,
// `ringfence-client` and `ringfence-linux-sandbox` all do so in the same way:
//
//   Caller (caller.hpp)   --- controls -->   RunSession (this file)  ---  supervisor
//   signals, terminal     <--- events ----   the job, its messages
//
// In `run` both halves are in one process. For the other two, the session is in `ringfence serve`,
// and a `ServerLink` joins the halves over its socket.
#pragma once

#include "tools/run/caller.hpp"
#include "tools/run/run_options.hpp"

namespace ringfence {

/// Keeps the job from the file that `--result` names, and refuses one of the supervisor's own. It
/// looks the file up, and so may block.
Status protect_result(const RunOptions& options, ClientOptions& caller,
                      const RunOptions::CallersDescriptor& callers);

/// The half that is beside the supervisor. It adds events to `out`, as lines of JSON:
///   notice   a line for stderr
///   prepare  open the file for the record or take the terminal, and then answer `ready`
///   started  the job runs while others wait, so look soon whether its output is read
///   stopped  the job has stopped itself
///   result   the record, as `serve` always gives it
///   exit     the status, and the last lines for stderr
class RunSession {
 public:
  /// Replaces `client` with a new one for this caller, and submits the job through it.
  using Submit = std::function<Status(const ClientOptions&, const Job&)>;

  RunSession(Client& client, Submit submit, std::string& out)
      : client_(client), submit_(std::move(submit)), out_(out) {}

  Status begin(const RunOptions& options, ClientOptions caller, Job job);
  Status obey(Control control);
  void pass_on(const Event& event);
  /// The part of `pass_on` that follows a record's own event.
  void conclude(const Record& record) { end(exit_status(record), closing_lines(record)); }
  /// Says that the job's stdin comes from a job that has yet to start.
  void set_awaits_input(bool awaits);
  /// Call after each poll of the supervisor.
  void pass_on_stop();
  void say(const std::string& message);
  void end(int status, const Words& messages);

 private:
  Status submit();
  Words closing_lines(const Record& record) const;

  Client& client_;
  Submit submit_;
  std::string& out_;
  ClientOptions caller_;
  Job job_;
  std::string result_path_;
  std::vector<Notice> notices_;  // Held until the end, so that none lands amid the job's output.
  bool awaits_caller_ = false;
  bool is_stalled_ = false;
  bool awaits_input_ = false;
  bool is_frozen_ = false;
};

}  // namespace ringfence
