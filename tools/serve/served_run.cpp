#include "tools/serve/served_run.hpp"

#include "core/support/text.hpp"
#include "tools/cli/help.hpp"
#include "tools/serve/client_cgroups.hpp"

namespace ringfence {

ServedRun::ServedRun(Service& service, Conversation& conversation, std::string& out)
    : service_(service),
      conversation_(conversation),
      out_(out),
      session_(conversation.client(), std::bind_front(&ServedRun::submit, this), out) {}

void ServedRun::handle(const ClientRequest& request, std::vector<Fd> passed) {
  const Status done = carry_out(request, std::move(passed));
  if (!done) out_ += error_event(std::nullopt, done.error());
}

Status ServedRun::carry_out(const ClientRequest& request, std::vector<Fd> passed) {
  if (request.problem) return *request.problem;
  if (request.op == ClientRequest::Op::control) return session_.obey(request.control);
  if (std::exchange(has_begun_, true)) return bad_input("only 'control' can follow 'run'");
  for (std::size_t index = 0; index < std::min(passed.size(), request.descriptors.size()); ++index)
    passed_[request.descriptors[index]] = std::move(passed[index]);
  kills_on_close_ = request.run.kill_on_close;
  return begin(request);
}

Status ServedRun::begin(const ClientRequest& request) {
  RunOptions options;
  options.sandbox.defaults = service_.settings().defaults;
  options.sandbox.defaults.read_cwd = true;
  options.sandbox.options.protect = service_.settings().options.protect;
  options.sandbox.options.audit = service_.settings().options.audit;
  options.shares_jobserver = true;
  const Usage usage = options.usage("ringfence-client");
  const Arguments arguments = RF_TRY(parse_arguments(usage, request.run.arguments));
  const Words& apart = request.run.command;
  if (!apart.empty() && !arguments.operands.empty())
    return bad_input("there is a word that is no option, or an option without its value");
  if (arguments.wants_help) {
    (out_ += to_json(Event(Chunk{.bytes = command_help(usage)}))) += '\n';
    session_.end(0, {});
    return Ok{};
  }
  RF_CHECK(check_fits_server(options.sandbox.options, arguments));
  const auto callers = [this](int number) {
    const auto found = passed_.find(number);
    return found == passed_.end() ? -1 : found->second.get();
  };
  Job job =
      RF_TRY(options.job_for(apart.empty() ? arguments.operands : apart, request.origin, callers));
  if (const pid_t client = conversation_.process().pid; request.run.joins_cgroup && client != 0)
    RF_CHECK(join_cgroups_of(client, job));
  return session_.begin(options, request.origin, std::move(job));
}

Status ServedRun::check_fits_server(const Options& asked, const Arguments& arguments) const {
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

Status ServedRun::submit(const ClientOptions& caller, const Job& job) {
  RF_CHECK(conversation_.introduce(caller));
  RF_CHECK(conversation_.submit(job));
  passed_.clear();
  return Ok{};
}

void ServedRun::pass_on(const Event& event) {
  const auto* record = std::get_if<Record>(&event);
  if (record != nullptr && record->outcome == Outcome::cancelled && service_.is_closing())
    session_.say("the job was cancelled, because the server is shutting down");
  session_.pass_on(event);
}

}  // namespace ringfence
