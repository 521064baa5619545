#include "core/record/event_queue.hpp"

#include "core/support/json_writer.hpp"
#include "core/support/kept_bytes.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kFullAtBytes = 4U << 20U;

std::size_t output_in(const Event& event) {
  const auto* chunk = std::get_if<Chunk>(&event);
  return chunk != nullptr ? chunk->bytes.size() : 0;
}

std::size_t weight(const Event& event) {
  std::size_t bytes = sizeof(Event) + output_in(event);
  if (const auto* record = std::get_if<Record>(&event))
    bytes += kept_bytes(*record) + command_bytes(*record);
  return bytes;
}

}  // namespace

void EventQueue::push(Event&& event) {
  bytes_ += weight(event);
  output_ += output_in(event);
  ++pushed_;
  events_.push_back(std::move(event));
}

void EventQueue::notice_once(std::string_view topic, std::string message) {
  if (topics_.emplace(topic).second) push(Notice{std::move(message)});
}

std::optional<Event> EventQueue::pop() {
  if (events_.empty()) return std::nullopt;
  bytes_ -= weight(events_.front());
  output_ -= output_in(events_.front());
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

bool EventQueue::is_full() const { return bytes_ >= kFullAtBytes || output_ >= most_output_; }

std::string to_json(const Event& event) {
  JsonWriter json;
  const auto begin = [&](std::string_view kind, std::optional<std::string_view> id) {
    json.open('{').field("event", kind).field("id", id);
  };
  if (const auto* started = std::get_if<Started>(&event)) {
    begin("started", started->id);
  } else if (const auto* chunk = std::get_if<Chunk>(&event)) {
    begin("output", chunk->id);
    json.field("stream", std::string_view(chunk->stream == Stream::out ? "stdout" : "stderr"));
    json.bytes_field("data", chunk->bytes);
  } else if (const auto* record = std::get_if<Record>(&event)) {
    begin("result", record->id);
    // In place, since a record may be too large to copy.
    std::string line = to_json(*record);
    line.insert(0, json.key("record").take()) += '}';
    return line;
  } else {
    begin("notice", std::nullopt);
    json.field("message", std::get<Notice>(event).message);
  }
  return json.close('}').take();
}

}  // namespace ringfence
