#include "tools/run/session.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/advice/advisor.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

JsonWriter begin_event(std::string_view kind) {
  JsonWriter json;
  json.open('{').field("event", kind).field("id", std::nullopt);
  return json;
}

/// The real path that the caller's file will have once it is created.
Result<std::string> future_real_path(std::string path,
                                     const RunOptions::CallersDescriptor& callers) {
  constexpr int kMostLinks = 40;
  const std::string own_descriptors = RF_TRY(real_path("/proc/self/fd"));
  for (int links = 0; links < kMostLinks; ++links) {
    const std::string directory = RF_TRY(real_path(std::string(parent_path(path))));
    // /dev/stdout names a descriptor of the caller, which has another number in a server.
    if (const auto number = to_number<int>(last_name(path)); number && directory == own_descriptors)
      return real_path(join_path(directory, std::to_string(callers(*number))));
    path = join_path(directory, last_name(path));
    const auto target = read_link(AT_FDCWD, path);
    if (!target) return path;
    path = join_path(directory, *target);
  }
  return bad_input("it is a loop of symlinks");
}

}  // namespace

Status protect_result(const RunOptions& options, ClientOptions& caller,
                      const RunOptions::CallersDescriptor& callers) {
  if (options.result_path.empty()) return Ok{};
  const auto result =
      future_real_path(join_path(directory_of(caller), options.result_path), callers);
  if (!result) return Ok{};  // It is no file, or the caller will say why it cannot open it.
  const auto is_result = [&](const std::string& file) {
    return is_same_regular_file(file, *result);
  };
  if (is_result(options.sandbox.options.audit) ||
      std::ranges::any_of(options.sandbox.options.protect, is_result))
    return bad_input("--result names the audit log or the server's results; name another file");
  caller.protect.push_back(*result);
  return Ok{};
}

void RunSession::say(const std::string& message) {
  (out_ += to_json(Event(Notice{printable(message)}))) += '\n';
}

Status RunSession::begin(const RunOptions& options, ClientOptions caller, Job job) {
  caller_ = std::move(caller);
  caller_.hints = options.sandbox.options.hints;
  job_ = std::move(job);
  result_path_ = options.result_path;
  if (!job_.collect.empty() && result_path_.empty())
    say("collected files are kept only in the record; add --result FILE to keep them");
  if (const auto note = ignored_ending(result_path_, "json", "ringfence report")) say(*note);
  awaits_caller_ = job_.tty || !result_path_.empty();
  if (!awaits_caller_) return submit();
  JsonWriter json = begin_event("prepare");
  json.field("result_base64", to_base64(result_path_)).field("terminal", job_.tty);
  (out_ += json.close('}').take()) += '\n';
  return Ok{};
}

Status RunSession::submit() {
  Status submitted = submit_(caller_, job_);
  if (is_stalled_) client_.set_stalled(true);
  if (is_frozen_) client_.set_suspended(true);
  return submitted;
}

Status RunSession::obey(Control control) {
  switch (control) {
    case Control::ready:
      return std::exchange(awaits_caller_, false) ? submit() : Ok{};
    case Control::cancel:
    case Control::kill:
      if (std::exchange(awaits_caller_, false)) end(kOwnFailure, {});
      client_.cancel_all(control == Control::kill);
      break;
    case Control::freeze:
    case Control::thaw:
      is_frozen_ = control == Control::freeze;
      client_.set_suspended(is_frozen_);
      break;
    case Control::stalled:
    case Control::flowing:
      is_stalled_ = control == Control::stalled;
      client_.set_stalled(is_stalled_ || awaits_input_);
      break;
    case Control::resized:
      client_.tell_of_resize();
  }
  return Ok{};
}

void RunSession::set_awaits_input(bool awaits) {
  if (std::exchange(awaits_input_, awaits) != awaits) client_.set_stalled(is_stalled_ || awaits);
}

void RunSession::pass_on_stop() {
  if (client_.take_suspend_request()) (out_ += begin_event("stopped").close('}').take()) += '\n';
}

void RunSession::pass_on(const Event& event) {
  if (const auto* notice = std::get_if<Notice>(&event)) notices_.push_back(*notice);
  if (const auto* record = std::get_if<Record>(&event)) {
    (out_ += to_json(event)) += '\n';
    conclude(*record);
  }
}

Words RunSession::closing_lines(const Record& record) const {
  Advisor advisor(caller_.hints);
  Words lines;
  for (const Notice& notice : notices_) lines.push_back(advisor.pass_on(notice));
  for (const std::string& refusal : record.refusals) lines.push_back(describe_refusal(refusal));
  lines.push_back(describe_discarded(record));
  lines.push_back(describe_leftovers(record));
  lines.push_back(describe_rescued(record));
  if (record.error) {
    lines.push_back(describe_end(record));
  } else if (record.outcome == Outcome::timed_out || record.outcome == Outcome::limit_exceeded ||
             failed_a_check(record)) {
    lines.push_back("the job " + describe_end(record));
  }
  std::ranges::move(advisor.list_denials(record), std::back_inserter(lines));
  lines.push_back(advisor.advise(job_, record));
  lines.push_back(advisor.sum_up());
  std::erase(lines, "");
  for (std::string& line : lines) line = printable(line);
  return lines;
}

void RunSession::end(int status, const Words& messages) {
  JsonWriter json = begin_event("exit");
  (out_ += json.field("status", status).field("messages", messages).close('}').take()) += '\n';
}

}  // namespace ringfence
