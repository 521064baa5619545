#include "tools/serve/handover.hpp"

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/serve/events.hpp"
#include "tools/serve/request_decoder.hpp"

namespace ringfence {
namespace {

std::uint64_t count_in(JsonValue value) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(value.integer().value_or(0), 0));
}

std::string path_in(JsonValue value) {
  return from_base64(value.string().value_or("")).value_or("");
}

void write_origin(JsonWriter& json, const ClientOptions& origin) {
  json.field("directory_base64", to_base64(origin.directory)).field("umask", origin.umask);
  if (origin.environment) json.field("environment_base64", words_in_base64(*origin.environment));
}

JsonWriter& write_reservation(JsonWriter& json, const Reservation& reserved) {
  json.field("cpus", std::vector(reserved.cpus.begin(), reserved.cpus.end()));
  json.field("memory", reserved.memory).key("items").open('{');
  for (const auto& [name, items] : reserved.items) {
    json.key(name).open('[');
    for (const std::string& item : items) json.value(to_base64(item));
    json.close(']');
  }
  return json.close('}');
}

}  // namespace

std::string offer_event(const Offer& offer) {
  JsonWriter json = start_event("offer");
  json.field("socket_base64", to_base64(offer.socket_path))
      .field("systemd", offer.is_socket_activated);
  json.field("journal_base64", to_base64(offer.journal_path));
  return end_event(json.field("open_files", offer.open_files).field("caps", offer.caps));
}

Offer parse_offer(JsonValue event) {
  return {path_in(event["socket_base64"]), event["systemd"].boolean().value_or(false),
          path_in(event["journal_base64"]), count_in(event["open_files"]),
          event["caps"].strings().value_or(std::vector<std::string>())};
}

std::string load_event(const ServerLoad& load) {
  JsonWriter json = start_event("load");
  json.field("last_number", load.last_number)
      .field("queued", load.queued)
      .field("running", load.running);
  json.field("unsaved", load.unsaved).field("journal_error", load.journal_error);
  return end_event(write_reservation(json.field("claim", load.claim_number), load.claim));
}

ServerLoad parse_load(JsonValue event) {
  return {count_in(event["last_number"]),
          count_in(event["queued"]),
          count_in(event["running"]),
          parse_reservation(event),
          count_in(event["claim"]),
          count_in(event["unsaved"]),
          std::optional<std::string>(event["journal_error"].string())};
}

std::string held_request(std::uint64_t claim_number, const Reservation& held) {
  JsonWriter json;
  json.open('{').field("op", std::string_view("held")).field("claim", claim_number);
  return write_reservation(json, held).close('}').take();
}

Reservation parse_reservation(JsonValue object) {
  Reservation reserved{.memory = count_in(object["memory"])};
  for (const JsonValue cpu : object["cpus"].items())
    reserved.cpus.insert(static_cast<unsigned>(count_in(cpu)));
  for (const auto& [name, items] : object["items"].members()) {
    for (const JsonValue item : items.items())
      reserved.items[std::string(name)].insert(path_in(item));
  }
  return reserved;
}

void send_client(HandedClient client, Outbox& outbox) {
  const ClientHistory& history = client.history;
  ReceivedLine unfinished = client.inbox.take_unfinished();
  JsonWriter json = start_event("client");
  write_origin(json, history.origin);
  json.field("pid", history.process.pid).field("same_network", history.process.has_our_network);
  json.field("submits", history.submits).field("made_request", history.has_made_request);
  json.field("had_job", history.has_had_job).field("within_line", client.is_within_line);
  json.field("live_ids", std::vector(client.live_ids.begin(), client.live_ids.end()));
  json.key("line_numbers").open('[');
  for (const ReceivedLine& line : client.inbox.lines) json.value(line.number);
  json.value(unfinished.number).close(']');
  ForeignFiles sockets;
  sockets.add(std::move(client.socket));
  sockets.add(std::move(client.relay));
  outbox.add(std::make_shared<std::string>(end_event(json)), {}, std::move(sockets));
  for (ReceivedLine& line : client.inbox.lines)
    outbox.add(std::move(line.text), "\n", std::move(line.descriptors));
  // The full stop keeps an empty start of a line from being skipped as a blank one.
  outbox.add(std::move(unfinished.text), ".\n", std::move(unfinished.descriptors));
}

Status ClientReceiver::begin(JsonValue event, ForeignFiles descriptors) {
  std::vector<Fd> sockets = descriptors.release();
  for (const JsonValue number : event["line_numbers"].items())
    line_numbers_.push_back(count_in(number));
  if (sockets.size() != 2 || line_numbers_.empty())
    return bad_input("a client's socket did not arrive");
  HandedClient& client =
      client_.emplace(HandedClient{std::move(sockets[0]), std::move(sockets[1])});
  const auto is_set = [&](std::string_view key) { return event[key].boolean().value_or(false); };
  client.history = {{static_cast<pid_t>(count_in(event["pid"])), is_set("same_network")},
                    {},
                    count_in(event["submits"]),
                    is_set("made_request"),
                    is_set("had_job")};
  client.is_within_line = is_set("within_line");
  for (const JsonValue id : event["live_ids"].items())
    client.live_ids.emplace(id.string().value_or(""));
  return parse_origin(event, client.history.origin);
}

std::optional<HandedClient> ClientReceiver::add(ReceivedLine line) {
  line.number = line_numbers_.front();
  line_numbers_.pop_front();
  if (!line_numbers_.empty()) {
    client_->inbox.lines.push_back(std::move(line));
    return std::nullopt;
  }
  line.text->pop_back();
  client_->inbox.continue_line(std::move(line));
  return std::exchange(client_, std::nullopt);
}

}  // namespace ringfence
