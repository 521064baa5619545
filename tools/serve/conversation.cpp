#include "tools/serve/conversation.hpp"

#include "core/support/kept_bytes.hpp"

namespace ringfence {
namespace {

/// An event of more bytes is encoded on another thread.
constexpr std::size_t kLargeEvent = 100U << 10U;

std::size_t size_of(const Event& event) {
  if (const auto* chunk = std::get_if<Chunk>(&event)) return chunk->bytes.size();
  const auto* record = std::get_if<Record>(&event);
  return record != nullptr ? kept_bytes(*record) + command_bytes(*record) : 0;
}

std::string line_of(const Event& event) { return std::move(to_json(event) += '\n'); }

std::string defaults_event(const ServerSettings& settings) {
  Job job = settings.sandbox.defaults;
  settings.caps.apply(job);
  const auto json = job_to_json(job);
  if (!json) return error_event({}, json.error());
  return end_event(start_event("defaults").key("job").raw(*json));
}

Status give_streams(Job& job, std::span<const int> numbers, std::span<const int> passed) {
  if (passed.size() != numbers.size()) {
    return bad_input(
        "'descriptors' must list as many as came; send them with that line alone, over a socket");
  }
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    if (!job.descriptor_map.emplace(numbers[index], passed[index]).second)
      return bad_input("'descriptors' lists a number twice");
  }
  // A job with a terminal and no other stdin becomes interactive, so that the client can type.
  job.interactive |=
      job.tty && !job.stdin_text && job.stdin_file.empty() && !job.descriptor_map.contains(0);
  return Ok{};
}

}  // namespace

Conversation::Conversation(Service& service, std::function<void()> wake, ClientHistory history)
    : service_(service),
      wake_(std::move(wake)),
      history_(std::move(history)),
      client_(new_client()) {}

Client Conversation::new_client() {
  ClientOptions options = history_.origin;
  if (history_.process.pid != 0) options.pid = history_.process.pid;
  options.on_event = wake_;
  return service_.supervisor().add_client(options);
}

std::optional<std::string> Conversation::handle(ClientRequest& request,
                                                std::span<const int> passed) {
  using Op = ClientRequest::Op;
  if (request.op == Op::submit) ++history_.submits;
  if (request.op == Op::submit && !request.id) request.id = std::to_string(history_.submits);
  if (request.problem) return error_event(request.id, "bad_request", request.problem->message);
  if (request.op == Op::stats) return service_.stats_event();
  if (request.op == Op::defaults) return defaults_event(*service_.settings());
  if (request.op == Op::drain) {
    service_.drain("on request");
    awaits_exit_ = true;
    return plain_event("draining");
  }
  if (request.op == Op::ps || (request.op == Op::cancel && !request.id)) {
    auto answer = (query_ ? *query_ : query_.emplace(service_, request)).step();
    if (answer) query_.reset();
    return answer;
  }
  const Status done = carry_out(request, passed);
  if (done) return std::string();
  if (request.op == Op::input && done.error().code == EAGAIN) return std::nullopt;
  return error_event(request.id, done.error());
}

Status Conversation::carry_out(ClientRequest& request, std::span<const int> passed) {
  using Op = ClientRequest::Op;
  switch (request.op) {
    case Op::submit:
      request.job->seq = history_.submits;
      RF_CHECK(give_streams(*request.job, request.descriptors, passed));
      RF_CHECK(submit(*request.job, request.closes));
      return Ok{};
    case Op::cancel:
      if (client_.cancel(*request.id)) return Ok{};
      return Fault{Stage::submit, ESRCH, "no live job has this id"};
    case Op::input:
      RF_CHECK(client_.move_input(*request.id, request.data));
      if (request.notifies) awaiting_drain_.insert(*request.id);
      return request.closes ? client_.close_input(*request.id) : Ok{};
    case Op::signal:
      return client_.signal(*request.id, request.signal);
    case Op::resize:
      return client_.resize(*request.id, request.rows, request.columns);
    case Op::hello:
      return introduce(request.origin);
    case Op::run:
    case Op::control:
      return bad_input("'run' and 'control' are for ringfence-client");
    default:
      return bad_input("only a server that listens on a socket can be replaced");
  }
}

Status Conversation::introduce(const ClientOptions& origin) {
  if (history_.has_had_job) return bad_input("'hello' must come before the first job");
  history_.origin = origin;
  client_ = new_client();
  return Ok{};
}

Result<Words> Conversation::submit(Job& job, bool closes_input) {
  RF_CHECK(service_.check_admits());
  if (!history_.process.has_our_network && (job.net == Network::host || !job.allow.empty() ||
                                            service_.supervisor().jail() == Jail::none)) {
    return bad_input(
        "the job would reach the server's network, and its client is in another network namespace; "
        "start a server in that namespace, or give the job no network");
  }
  if (ids_elsewhere != nullptr) {
    if (ids_elsewhere->contains(job.id))
      return Fault{Stage::submit, EEXIST, "the id " + quote(job.id) + " is in use; choose another"};
    if (job.id.empty()) {
      for (job.id = std::to_string(job.seq);
           ids_elsewhere->contains(job.id) || live_ids_.contains(job.id);)
        job.id += '+';
    }
  }
  history_.has_had_job = true;
  Words lowered = service_.settings()->caps.apply(job);
  service_.make_key_unique(job);
  const std::string& id = *live_ids_.insert(RF_TRY(client_.submit(std::move(job)))).first;
  if (closes_input) (void)client_.close_input(id);  // Fails harmlessly if stdin is not open.
  return lowered;
}

std::set<std::string> Conversation::unreported_ids() const {
  std::set<std::string> ids = live_ids_;
  if (const auto* record = std::get_if<Record>(large_event_.get())) ids.insert(record->id);
  return ids;
}

std::string Conversation::drained_events() {
  // Report "drained" while some input is still unread, so the job need not wait for the next piece.
  constexpr std::size_t kLittle = 256U << 10U;
  std::string lines;
  std::erase_if(awaiting_drain_, [&](const std::string& id) {
    if (client_.unread_input(id) > kLittle) return false;
    lines += plain_event("drained", id);
    return true;
  });
  return lines;
}

std::optional<EncodedEvent> Conversation::next_event(bool wants_line) {
  if (encoding_) {
    auto line = encoding_->take();
    if (!line) return std::nullopt;
    encoding_.reset();
    return EncodedEvent{std::move(large_event_), *line ? std::move(**line) : std::string()};
  }
  awaits_journal_ = client_.has_event() && !service_.takes_records();
  if (!client_.has_event() || awaits_journal_) return std::nullopt;
  Event taken = *client_.next();
  const std::size_t size = size_of(taken);
  std::shared_ptr<const Event> event = share_value(std::move(taken), size);
  if (const auto* record = std::get_if<Record>(event.get())) {
    live_ids_.erase(record->id);
    service_.keep({event, record});
  }
  if (!wants_line) return EncodedEvent{event};
  if (size < kLargeEvent) return EncodedEvent{event, line_of(*event)};
  large_event_ = event;
  encoding_ = service_.pool().start<std::string>([event] { return line_of(*event); }, wake_);
  return std::nullopt;
}

}  // namespace ringfence
