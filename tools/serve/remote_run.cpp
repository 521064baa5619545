#include "tools/serve/remote_run.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "tools/cli/help.hpp"
#include "tools/run/client_protocol.hpp"
#include "tools/run/files_in_use.hpp"

namespace ringfence {
namespace {

constexpr unsigned kActionUmask = 022;

std::string_view make_flags_of(const ClientOptions& origin) {
  constexpr std::string_view kStart = "MAKEFLAGS=";
  if (!origin.environment) return {};
  for (const std::string_view entry : *origin.environment) {
    if (entry.starts_with(kStart)) return entry.substr(kStart.size());
  }
  return {};
}

}  // namespace

void RemoteRun::tell(std::string_view word, std::string_view text) {
  out_.append(word).append(" ").append(text) += '\n';
}

void RemoteRun::end_unless(const Status& status) {
  if (status) return;
  tell(to_client::kSay, printable(status.error().message));
  tell(to_client::kExit, std::to_string(action_.is_asked() ? kActionFailure : kOwnFailure));
}

int RemoteRun::callers(int number) const {
  const auto found = passed_.find(number);
  return found == passed_.end() ? -1 : found->second.get();
}

void RemoteRun::begin(const ClientRequest& request, std::vector<Fd> passed) {
  for (std::size_t index = 0; index < std::min(passed.size(), request.descriptors.size()); ++index)
    passed_[request.descriptors[index]] = std::move(passed[index]);
  end_unless(prepare(request));
}

Status RemoteRun::prepare(const ClientRequest& request) {
  if (request.problem) return *request.problem;
  request_.sandbox.defaults = service_.settings().defaults;
  request_.sandbox.defaults.read_cwd = true;
  request_.shares_jobserver = true;
  Usage usage = request_.usage("ringfence-client");
  if (!request.arguments.empty() && request.arguments[0] == action_flag::kAction)
    usage.groups.push_back(action_.flags());
  auto parsed = parse_arguments(usage, request.arguments);
  if (!parsed && action_.is_asked()) return within("RINGFENCE_OPTIONS", parsed.error());
  const Arguments arguments = RF_TRY(std::move(parsed));
  if (action_.is_asked()) RF_CHECK(action_.apply_to(request_.sandbox.defaults));
  if (arguments.wants_help) {
    tell(to_client::kPrint, to_base64(command_help(usage)));
    tell(to_client::kExit, "0");
    return Ok{};
  }
  RF_CHECK(check_same_sandbox(arguments));
  origin_ = request.origin;
  if (action_.is_asked()) origin_.umask = kActionUmask;
  origin_.hints = request_.sandbox.options.hints;
  job_ = RF_TRY(request_.job_for(arguments, make_flags_of(origin_),
                                 [this](int number) { return callers(number); }));
  RF_CHECK(take_streams(origin_.directory));
  for (const std::string& line : request_.first_words(*job_))
    tell(to_client::kSay, printable(line));
  if (!request_.result_path.empty()) tell(to_client::kOpen, to_base64(request_.result_path));
  if (job_->tty) tell(to_client::kTerminal);
  awaits_client_ = job_->tty || !request_.result_path.empty();
  if (!awaits_client_) return submit();
  tell(to_client::kAsk);
  return Ok{};
}

Status RemoteRun::check_same_sandbox(const Arguments& arguments) const {
  const Options& asked = request_.sandbox.options;
  const Supervisor& supervisor = service_.supervisor();
  for (const Words& option : arguments.given) {
    const std::string& name = option[0];
    const bool differs =
        is_among(name, kServerWideOptions) ||
        (name == "--jail" && asked.jail != Jail::automatic && asked.jail != supervisor.jail()) ||
        (name == "--strict" && !service_.settings().options.strict) ||
        (name == "--backend" && asked.backend != Backend::automatic &&
         asked.backend != supervisor.backend());
    if (differs)
      return bad_input((name == "--upstream-proxy" ? name : join(option, " ")) +
                       " holds for a whole server, so a client cannot set it; give it only to "
                       "ringfence serve, or unset RINGFENCE_SERVER");
  }
  return Ok{};
}

Status RemoteRun::take_streams(const std::string& directory) {
  const std::array files{&job_->stdin_file, &job_->stdout_file, &job_->stderr_file};
  for (int stream = 0; stream < 3; ++stream) {
    const std::string& file = *files.at(static_cast<std::size_t>(stream));
    if (callers(stream) < 0) return bad_input("the client's streams did not arrive");
    if (file.empty()) job_->descriptor_map[stream] = callers(stream);
    if (file.empty()) continue;
    const std::string path = join_path(directory, file);
    if (stream > 0 &&
        (is_same_regular_file(path, callers(1)) || is_same_regular_file(path, callers(2))))
      return bad_input("the job would empty " + quote(file) +
                       ", to which ringfence's own output is redirected; name another file");
    if (stream == 0 && !request_.result_path.empty() &&
        is_same_regular_file(join_path(directory, request_.result_path), path))
      return bad_input("--result names the job's input; name another file");
  }
  FilesInUse in_use;
  if (!job_->produce.empty()) in_use.add_own_output(callers(1), callers(2));
  return in_use.check_outputs(*job_, directory);
}

Status RemoteRun::submit() {
  if (!request_.result_path.empty()) {
    const auto real = real_path(join_path(origin_.directory, request_.result_path));
    if (real) origin_.protect.push_back(*real);
  }
  RF_CHECK(talk_.introduce(origin_));
  talk_.client().set_stalled(is_stalled_);
  if (is_frozen_) talk_.client().set_suspended(true);
  RF_CHECK(talk_.submit(*job_));
  passed_.clear();
  return Ok{};
}

void RemoteRun::hear(std::string_view word) {
  Client& client = talk_.client();
  if (word == to_server::kReady && std::exchange(awaits_client_, false)) {
    end_unless(submit());
  } else if (word == to_server::kCancel || word == to_server::kKill) {
    if (std::exchange(awaits_client_, false)) tell(to_client::kExit, std::to_string(kOwnFailure));
    action_.note_stop();
    client.cancel_all(word == to_server::kKill);
  } else if (word == to_server::kFreeze || word == to_server::kThaw) {
    is_frozen_ = word == to_server::kFreeze;
    client.set_suspended(is_frozen_);
  } else if (word == to_server::kStalled || word == to_server::kFlowing) {
    is_stalled_ = word == to_server::kStalled;
    client.set_stalled(is_stalled_);
  } else if (word == to_server::kResized) {
    client.tell_of_resize();
  }
}

void RemoteRun::pass_on_stop() {
  if (talk_.client().take_suspend_request()) tell(to_client::kStopped);
}

void RemoteRun::pass_on(const Event& event) {
  if (const auto* notice = std::get_if<Notice>(&event)) notices_.push_back(*notice);
  const auto* record = std::get_if<Record>(&event);
  if (record == nullptr || !job_) return;
  if (!request_.result_path.empty()) tell(to_client::kRecord, to_json(*record));
  if (record->outcome == Outcome::cancelled && service_.is_closing())
    tell(to_client::kSay, "the job was cancelled, because the server is shutting down");
  // Bazel tells of its own timeouts, and the action's stderr is a result.
  const bool is_bazels_to_tell = action_.is_own_timeout(*job_, *record) && !job_->explain;
  for (const std::string& line :
       is_bazels_to_tell ? Words() : request_.last_words(*job_, *record, notices_))
    tell(to_client::kSay, printable(line));
  if (action_.is_asked()) tell(to_client::kUsage, ActionRequest::usage_of(*record));
  tell(to_client::kExit, std::to_string(action_.is_asked() ? action_.status_of(*job_, *record)
                                                           : exit_status(*record)));
}

}  // namespace ringfence
