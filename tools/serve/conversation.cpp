#include "tools/serve/conversation.hpp"

#include "core/support/json_writer.hpp"

namespace ringfence {
namespace {

std::string_view code_of_refusal(const Error& error) {
  switch (error.code) {
    case EAGAIN:
    case EMFILE:
      return "busy";
    case EEXIST:
      return "duplicate_id";
    case ESRCH:
      return "unknown_id";
    case ENOTCONN:
      return "not_started";
    case ESHUTDOWN:
      return "closing";
    default:
      return "bad_request";
  }
}

Status give_streams(Job& job, std::span<const int> numbers, std::span<const Fd> passed) {
  if (passed.size() != numbers.size()) {
    return bad_input(
        "'descriptors' must list as many as came; send them with that line alone, over a socket");
  }
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    if (!job.descriptor_map.emplace(numbers[index], passed[index].get()).second)
      return bad_input("'descriptors' lists a number twice");
  }
  // A job with a terminal and no other stdin becomes interactive, so that the client can type.
  job.interactive |=
      job.tty && !job.stdin_text && job.stdin_file.empty() && !job.descriptor_map.contains(0);
  return Ok{};
}

}  // namespace

std::string error_event(const std::optional<std::string>& id, std::string_view code,
                        std::string_view message) {
  JsonWriter json;
  json.open('{').field("event", std::string_view("error")).field("id", id);
  return json.field("error", code).field("message", message).close('}').take() + '\n';
}

std::string error_event(const std::optional<std::string>& id, const Error& error) {
  return error_event(id, code_of_refusal(error), error.message);
}

std::optional<std::string> Conversation::handle(ClientRequest& request,
                                                std::span<const Fd> passed) {
  if (request.problem) return error_event(request.id, "bad_request", request.problem->message);
  if (request.op == ClientRequest::Op::stats) return to_json(service_.supervisor().stats()) + '\n';
  const Status done = carry_out(request, passed);
  if (done) return std::string();
  if (request.op == ClientRequest::Op::input && done.error().code == EAGAIN) return std::nullopt;
  return error_event(request.id, done.error());
}

Status Conversation::carry_out(ClientRequest& request, std::span<const Fd> passed) {
  using Op = ClientRequest::Op;
  switch (request.op) {
    case Op::submit: {
      RF_CHECK(give_streams(*request.job, request.descriptors, passed));
      const std::string id = RF_TRY(submit(std::move(*request.job)));
      if (request.closes) (void)client_.close_input(id);  // Fails harmlessly if stdin is not open.
      return Ok{};
    }
    case Op::cancel:
      if (client_.cancel(*request.id)) return Ok{};
      return Fault{Stage::submit, ESRCH, "no live job has this id"};
    case Op::input:
      RF_CHECK(client_.write_input(*request.id, request.data));
      if (request.notifies) awaiting_drain_.insert(*request.id);
      return request.closes ? client_.close_input(*request.id) : Ok{};
    case Op::signal:
      return client_.signal(*request.id, request.signal);
    case Op::resize:
      return client_.resize(*request.id, request.rows, request.columns);
    case Op::hello:
      return introduce(request.origin);
    default:
      return bad_input("'run' and 'control' are for ringfence-client");
  }
}

Status Conversation::introduce(const ClientOptions& origin) {
  if (has_submitted_) return bad_input("'hello' must come before the first job");
  client_ = service_.supervisor().add_client(origin);
  return Ok{};
}

Result<std::string> Conversation::submit(Job job) {
  if (service_.is_closing()) return Fault{Stage::submit, ESHUTDOWN, "the server is shutting down"};
  if (!process_.has_our_network && (job.net == Network::host || !job.allow.empty() ||
                                    service_.supervisor().jail() == Jail::none)) {
    return bad_input(
        "the job would reach the server's network, and its client is in another network namespace; "
        "start a server in that namespace, or give the job no network");
  }
  has_submitted_ = true;
  service_.assign_key(job);
  return client_.submit(std::move(job));
}

std::string Conversation::drained_events() {
  // Report "drained" while some input is still unread, so the job need not wait for the next piece.
  constexpr std::size_t kLittle = 256U << 10U;
  std::string lines;
  std::erase_if(awaiting_drain_, [&](const std::string& id) {
    if (client_.unread_input(id) > kLittle) return false;
    JsonWriter json;
    json.open('{').field("event", std::string_view("drained")).field("id", id);
    (lines += json.close('}').take()) += '\n';
    return true;
  });
  return lines;
}

std::optional<Event> Conversation::next_event() {
  if (!client_.has_event() || !service_.takes_records()) return std::nullopt;
  auto event = client_.next();
  if (const auto* record = std::get_if<Record>(&*event)) service_.keep(*record);
  return event;
}

}  // namespace ringfence
