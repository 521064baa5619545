#include "tools/serve/served_run.hpp"

#include "core/support/text.hpp"
#include "tools/cli/help.hpp"
#include "tools/serve/client_cgroups.hpp"

namespace ringfence {

struct ServedRun::Prepared {
  RunOptions options;
  ClientOptions caller;
  Job job;
  std::string help;  ///< If this is not empty, the client asked for it, and there is no job.
};

namespace {

/// What `prepare` needs. It owns all of it, since the thread may outlive the client and the server.
struct RunContext {
  ClientRequest request;
  std::shared_ptr<ForeignFiles> passed;
  std::shared_ptr<const ServerSettings> server;
  pid_t client = 0;
  Jail jail{};
  Backend backend{};
};

Error holds_for_whole_server(const std::string& option) {
  return bad_input(option +
                   " applies to a whole server, so a client cannot set it; give it only to "
                   "ringfence serve, or unset RINGFENCE_SERVER");
}

Status check_fits_server(const RunContext& context, const Options& asked,
                         const Arguments& arguments) {
  for (const Words& option : arguments.given) {
    const std::string& name = option[0];
    const bool differs =
        is_among(name, kServerWideOptions) ||
        (name == "--jail" && asked.jail != Jail::automatic && asked.jail != context.jail) ||
        (name == "--strict" && !context.server->sandbox.options.strict) ||
        (name == "--backend" && asked.backend != Backend::automatic &&
         asked.backend != context.backend);
    if (differs)
      return holds_for_whole_server(name == "--upstream-proxy" ? name : join(option, " "));
  }
  return Ok{};
}

/// Runs on another thread, since it looks at files that the client names.
Result<std::shared_ptr<ServedRun::Prepared>> prepare_run(const RunContext& context) {
  const ClientRequest& request = context.request;
  auto prepared = std::make_shared<ServedRun::Prepared>();
  RunOptions& options = prepared->options;
  options.sandbox.defaults = context.server->sandbox.defaults;
  options.sandbox.defaults.read_cwd = true;
  options.sandbox.options.protect = context.server->sandbox.options.protect;
  options.sandbox.options.audit = context.server->sandbox.options.audit;
  options.shares_jobserver = true;
  Usage usage = options.usage("ringfence-client");
  // These are refused below. One of them would read a file while the parser holds its lock.
  for (FlagGroup& group : usage.groups) {
    for (Flag& flag : group.flags) {
      if (is_among("--" + flag.name, kServerWideOptions))
        flag.apply = [](const Words&) { return Ok{}; };
    }
  }
  const Arguments arguments = RF_TRY(parse_arguments(usage, request.run.arguments));
  const Words& apart = request.run.command;
  if (!apart.empty() && !arguments.operands.empty())
    return bad_input("there is a word that is not an option, or an option without its value");
  if (arguments.wants_help) prepared->help = command_help(usage);
  if (arguments.wants_help) return prepared;
  RF_CHECK(check_fits_server(context, options.sandbox.options, arguments));
  const auto callers = [&request, ours = context.passed->numbers()](int number) {
    const auto index = static_cast<std::size_t>(std::ranges::find(request.descriptors, number) -
                                                request.descriptors.begin());
    return index < std::min(ours.size(), request.descriptors.size()) ? ours[index] : -1;
  };
  prepared->caller = request.origin;
  Job& job = prepared->job =
      RF_TRY(options.job_for(apart.empty() ? arguments.operands : apart, request.origin, callers));
  RF_CHECK(protect_result(options, prepared->caller, callers));
  if (request.run.joins_cgroup && context.client != 0)
    RF_CHECK(join_cgroups_of(context.client, job));
  job.report_start = true;
  job.key = job_key(job);
  return prepared;
}

}  // namespace

ServedRun::ServedRun(Service& service, Conversation& conversation, std::function<void()> wake)
    : service_(service),
      conversation_(conversation),
      wake_(std::move(wake)),
      session_(conversation.client(), std::bind_front(&ServedRun::submit, this), out_) {}

void ServedRun::fail_unless(const Status& done) {
  // If systemd will start another server, the client waits here until this one has exited.
  if (done || done.error().code == ERESTART) return;
  out_ += error_event(std::nullopt, done.error());
  if (state_ != State::unsubmitted) return;
  state_ = State::ended;
  preparing_.reset();
}

void ServedRun::handle(const ClientRequest& request, ForeignFiles passed) {
  if (!has_ended()) fail_unless(carry_out(request, std::move(passed)));
}

Status ServedRun::carry_out(const ClientRequest& request, ForeignFiles passed) {
  const bool is_first = state_ == State::fresh;
  if (is_first) state_ = State::unsubmitted;
  if (request.problem) return *request.problem;
  if (request.op == ClientRequest::Op::control) {
    const bool stops = request.control == Control::cancel || request.control == Control::kill;
    is_cancelled_by_client_ |= stops;
    if (!stops || state_ != State::unsubmitted) return session_.obey(request.control);
    state_ = State::ended;
    preparing_.reset();
    session_.end(kOwnFailure, {});
    return Ok{};
  }
  if (!is_first) return bad_input("only 'control' can follow 'run'");
  RF_CHECK(service_.check_admits());
  passed_ = std::make_shared<ForeignFiles>(std::move(passed));
  kills_on_close_ = request.run.kill_on_close;
  stage_.client = conversation_.history().process.pid;
  RunContext context{request,
                     passed_,
                     service_.settings(),
                     stage_.client,
                     service_.supervisor().jail(),
                     service_.supervisor().backend()};
  preparing_ = service_.pool().start<std::shared_ptr<Prepared>>(
      [context = std::move(context)] { return prepare_run(context); }, wake_);
  return Ok{};
}

void ServedRun::advance() {
  if (const auto prepared = preparing_ ? preparing_->take() : std::nullopt) {
    preparing_.reset();
    fail_unless(*prepared ? begin(std::move(***prepared)) : prepared->error());
  }
  session_.pass_on_stop();
}

Status ServedRun::begin(Prepared prepared) {
  if (prepared.help.empty())
    return session_.begin(prepared.options, std::move(prepared.caller), std::move(prepared.job));
  (out_ += to_json(Event(Chunk{.bytes = prepared.help}))) += '\n';
  state_ = State::ended;
  session_.end(0, {});
  return Ok{};
}

void ServedRun::refuse_if_unsubmitted() {
  if (state_ == State::unsubmitted) fail_unless(service_.check_admits());
}

Status ServedRun::submit(const ClientOptions& caller, const Job& job) {
  RF_CHECK(conversation_.introduce(caller));
  Job copy = job;
  const Words lowered = RF_TRY(conversation_.submit(copy));
  if (!lowered.empty())
    session_.say("the server lowered the job's limits to its caps: " + join(lowered, ", "));
  state_ = State::queued;
  for (const auto& [number, ours] : job.descriptor_map) {
    const auto pipe = number <= STDERR_FILENO ? pipe_identity(ours) : std::nullopt;
    if (pipe) (number == STDIN_FILENO ? stage_.reads : stage_.writes).insert(pipe->inode);
  }
  passed_.reset();
  return Ok{};
}

std::optional<PipelineStage> ServedRun::pipeline_stage() const {
  const bool is_running = state_ == State::running;
  if ((!is_running && state_ != State::queued) ||
      (is_running ? stage_.reads : stage_.writes).empty())
    return std::nullopt;
  PipelineStage stage = stage_;
  stage.is_running = is_running;
  return stage;
}

void ServedRun::pass_on(const Event& event) {
  if (std::holds_alternative<Started>(event)) {
    state_ = State::running;
    if (!stage_.writes.empty() && service_.supervisor().stats().queued > 0)
      out_ += plain_event("started");
  }
  const auto* record = std::get_if<Record>(&event);
  if (record == nullptr) return session_.pass_on(event);
  state_ = State::ended;
  if (record->outcome == Outcome::cancelled && !is_cancelled_by_client_) {
    session_.say(service_.is_closing()
                     ? "the job was cancelled, because the server is shutting down"
                     : "the job was cancelled by ringfence ctl cancel, or a request like it");
  }
  session_.conclude(*record);
}

}  // namespace ringfence
