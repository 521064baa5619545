#include "tools/serve/predecessor.hpp"

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

constexpr auto kAnswerTimeout = std::chrono::seconds(30);

/// Sends a request, and waits for the event `kind`, whose line is left first in the inbox.
Result<JsonValue> exchange_with(OfferedServer& old, const std::string& request,
                                std::string_view kind, JsonReader& json) {
  const int socket = old.connection.get();
  (void)write_all(socket, request + '\n');  // If the server is gone, its last words are still read.
  while (old.inbox.wants_bytes()) {
    if (!wait_for(socket, POLLIN, kAnswerTimeout))
      return bad_input("it does not answer; stop it with a signal, and start a new one");
    if (!old.inbox.receive(socket))
      return os_error(Stage::submit, "receive its socket", {}, EMFILE);
  }
  if (old.inbox.lines.empty())
    return Fault{Stage::submit, ESHUTDOWN, "it has just exited; run the command again"};
  const JsonValue event = RF_TRY(json.parse_object(*old.inbox.lines.front().text));
  if (event["event"].string() == kind) return event;
  const std::string message(
      event["message"].string().value_or("it has just exited; run the command again"));
  const auto code = event["error"].string();
  if (message.find("'op' must be") != std::string::npos)
    return bad_input("its release is too old for that; stop it, and start a new one");
  return Fault{Stage::submit, code == "bad_request" || code == "refused" ? EINVAL : ESHUTDOWN,
               message};
}

}  // namespace

Result<OfferedServer> OfferedServer::ask(Fd connection) {
  OfferedServer old{std::move(connection)};
  old.inbox.take_lines_of_any_length();
  JsonReader json;
  old.offer = parse_offer(RF_TRY(exchange_with(old, R"({"op":"replace"})", "offer", json)));
  std::vector<Fd> sent = old.inbox.lines.front().descriptors.release();
  old.inbox.lines.pop_front();
  if (sent.size() != 1) return bad_input("its socket did not arrive");
  old.listener = std::move(sent[0]);
  return old;
}

Result<std::optional<OfferedServer>> OfferedServer::ask_at(const std::string& path) {
  // The server may be shutting down, or another may be replacing it.
  for (const Duration end = clock_now() + kAnswerTimeout;;
       wait_for({}, std::chrono::milliseconds(20))) {
    auto connection = connect_to_server(path);
    const int code = connection ? 0 : connection.error().code;
    if (code == ENOENT || code == ECONNREFUSED) return std::optional<OfferedServer>();
    auto old = connection ? ask(std::move(*connection)) : connection.error();
    if (old) return std::optional(std::move(*old));
    if ((old.error().code != ESHUTDOWN && code != ESRCH) || clock_now() > end)
      return within("cannot replace the server at " + quote(path), old.error());
  }
}

Result<ServerLoad> OfferedServer::take_over() {
  JsonReader json;
  const std::string request = R"({"op":"take_over","pid":)" + std::to_string(getpid()) + '}';
  const auto event = exchange_with(*this, request, "load", json);
  if (!event) return within("cannot replace the server", event.error());
  inbox.lines.pop_front();
  return parse_load(*event);
}

Predecessor::Predecessor(Supervisor& supervisor, ResourceSharing& sharing, OfferedServer old,
                         ServerLoad load)
    : supervisor_(supervisor),
      sharing_(sharing),
      socket_(supervisor, std::move(old.connection), [] {}),
      inbox_(std::move(old.inbox)),
      load_(std::move(load)) {
  leave_alone(load_.claim);
}

Predecessor::~Predecessor() {
  leave_alone({});
  for (const Answer& answer : questions_) answer->emplace();
}

void Predecessor::leave_alone(Reservation claim) {
  sharing_.set_earlier(std::move(claim));
  supervisor_.set_reserved(sharing_.unavailable());
}

void Predecessor::send(std::string request) {
  outbox_.add(std::move(request += '\n'));
  if (!socket_.send(outbox_)) outbox_.clear();
  socket_.wait_for(true, outbox_);
}

Predecessor::Answer Predecessor::ask(std::string request) {
  send(std::move(request));
  return questions_.emplace_back(std::make_shared<std::optional<std::string>>());
}

void Predecessor::shut_down() { send(R"({"op":"shut_down"})"); }

Status Predecessor::take(ReceivedLine line, const std::function<void(HandedClient)>& on_client) {
  if (receiver_.is_receiving()) {
    if (auto client = receiver_.add(std::move(line))) on_client(std::move(*client));
  } else if (line.text->starts_with(R"({"event":"client")")) {
    RF_CHECK(receiver_.begin(RF_TRY(json_.parse_object(*line.text)), std::move(line.descriptors)));
  } else if (line.text->starts_with(R"({"event":"load")")) {
    load_ = parse_load(RF_TRY(json_.parse_object(*line.text)));
    leave_alone(load_.claim);
  } else if (line.text->starts_with(R"({"event":"closed")")) {
    has_drained_ = RF_TRY(json_.parse_object(*line.text))["drained"].boolean() == true;
  } else if (!questions_.empty()) {
    *questions_.front() = std::move(*line.text);
    questions_.pop_front();
  }
  return Ok{};
}

Result<bool> Predecessor::advance(const std::function<void(HandedClient)>& on_client) {
  constexpr int kLinesPerIteration = 32;
  if (!socket_.receive(inbox_)) return os_error(Stage::submit, "receive its clients", {}, EMFILE);
  for (int taken = 0; taken < kLinesPerIteration && !inbox_.lines.empty(); ++taken) {
    ReceivedLine line = std::move(inbox_.lines.front());
    inbox_.lines.pop_front();
    RF_CHECK(take(std::move(line), on_client));
  }
  if (outbox_.size() == 0) {
    std::string held = held_request(load_.claim_number, sharing_.held_with(supervisor_.held()));
    if (held != last_held_) outbox_.add((last_held_ = std::move(held)) + '\n');
  }
  if (!socket_.send(outbox_)) outbox_.clear();
  socket_.wait_for(true, outbox_);
  return !inbox_.is_exhausted();
}

}  // namespace ringfence
