#include <algorithm>

#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/cli/signals.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/pipeline/feeder.hpp"
#include "tools/pipeline/printer.hpp"

namespace ringfence {
namespace {

/// Past this, events stay with the supervisor, which then pauses output and admission.
constexpr std::size_t kMostUnreadEvents = 4U << 20U;
/// Errors answer requests, so only reading no more of those can bound them.
constexpr std::size_t kMostUnreadErrors = 64U << 20U;
constexpr int kRequestsPerTurn = 64;

struct ClientRequest {
  std::optional<std::string> id;
  std::optional<Job> job;  ///< Without one, and without a problem, it is a cancel.
  std::optional<Error> problem;
  std::size_t size = 0;

  std::size_t weight() const { return sizeof *this + size; }
};

std::optional<std::string> id_of(JsonValue value) {
  if (value.integer()) return value.to_json();
  if (value.string()) return std::string(*value.string());
  return std::nullopt;
}

Status check_keys(JsonValue object, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : object.members()) {
    if (std::ranges::find(known, name) != known.end()) continue;
    return bad_input("unknown key " + quote(name) + " in the request; did you mean " +
                     quote(nearest(name, {known.begin(), known.end()})) + '?');
  }
  return Ok{};
}

/// Parses on the input's thread, so that a large request costs the loop nothing.
class RequestReader {
 public:
  RequestReader(LineReader lines, const Job& defaults)
      : lines_(std::move(lines)), defaults_(defaults) {}

  Result<std::optional<ClientRequest>> next() {
    while (const auto line = RF_TRY(lines_.next())) {
      if (trim(line->text).empty()) continue;
      ClientRequest request;
      request.size = line->text.size();
      const Status read = line->too_long ? bad_input("the line is longer than the limit of 64 MiB")
                                         : parse(line->text, request);
      if (!read) request.problem = within("line " + std::to_string(line->number), read.error());
      return std::optional(std::move(request));
    }
    return std::optional<ClientRequest>();
  }

 private:
  Status parse(std::string_view line, ClientRequest& request) {
    const JsonValue object = RF_TRY(json_.parse_object(line));
    request.id = id_of(object["job"].is_object() ? object["job"]["id"] : object["id"]);
    const auto operation = object["op"].string();
    if (operation == "submit") return parse_submit(object, request);
    if (operation != "cancel") return bad_input(R"('op' must be "submit" or "cancel")");
    RF_CHECK(check_keys(object, {"op", "id"}));
    return request.id ? Status(Ok{}) : bad_input("a cancel needs the job's 'id'");
  }

  Status parse_submit(JsonValue object, ClientRequest& request) {
    const std::uint64_t seq = ++submits_;
    if (!request.id) request.id = std::to_string(seq);
    RF_CHECK(check_keys(object, {"op", "job", "stream"}));
    if (!object["job"].is_object()) return bad_input("a submit needs a 'job' object");
    const JsonValue stream = object["stream"];
    if (!stream.is_null() && !stream.boolean().has_value()) {
      return bad_input("'stream' must be true or false");
    }
    request.job = RF_TRY(parse_job(object["job"].to_json(), defaults_));
    request.job->seq = seq;
    request.job->report_start = true;
    request.job->stream_output = stream.boolean().value_or(false);
    return Ok{};
  }

  LineReader lines_;
  const Job& defaults_;
  JsonReader json_;
  std::uint64_t submits_ = 0;
};

class Server {
 public:
  explicit Server(Supervisor& supervisor) : supervisor_(supervisor), signals_(&supervisor) {}

  Result<Ending> run(const Job& defaults) {
    const auto wake = [&supervisor = supervisor_] { supervisor.wake(); };
    RF_CHECK(printer_.start(wake));
    reader_.emplace(RF_TRY(LineReader::open("-", {.stop_fd = feeder_.stop_fd()})), defaults);
    RF_CHECK(feeder_.start([this] { return reader_->next(); }, wake));
    while (turn_once()) {
    }
    if (auto error = printer_.error(); error && signals_.interrupt() == 0) return *error;
    if (const auto end = feeder_.end(); end && !*end) return end->error();
    return Ending{0, signals_.interrupt()};
  }

 private:
  bool turn_once() {
    signals_.deliver();
    const bool interrupted = signals_.interrupt() != 0;
    if ((interrupted || printer_.error()) && !std::exchange(closing_, true)) {
      supervisor_.cancel_all();
      feeder_.stop();
    }
    if (interrupted) printer_.abandon_if_stalled(signals_.is_urgent());
    pass_events_on();
    const bool more_requests = take_requests();
    if (supervisor_.live() == 0 && feeder_.end() && !printer_.backlog_exceeds(0)) return false;
    std::optional<Duration> patience;
    if (interrupted) patience = Printer::kStallCheckInterval;
    if (more_requests) patience = Duration::zero();
    supervisor_.poll(patience);
    return true;
  }

  void pass_events_on() {
    while (supervisor_.has_event() && !printer_.backlog_exceeds(kMostUnreadEvents)) {
      const Event event = *supervisor_.next();
      if (const auto* notice = std::get_if<Notice>(&event)) {
        printer_.say(notice->message);
      } else {
        printer_.write(Stream::out, HeldText(to_json(event) + '\n'));
      }
    }
  }

  /// True if it should be called again at once.
  bool take_requests() {
    for (int taken = 0; taken < kRequestsPerTurn; ++taken) {
      auto request = printer_.backlog_exceeds(kMostUnreadErrors) ? std::nullopt : feeder_.take();
      if (!request) return taken > 0;
      handle(std::move(*request));
    }
    return true;
  }

  void handle(ClientRequest request) {
    if (request.problem) return answer(request.id, "bad_request", request.problem->message);
    if (!request.job) {
      if (!supervisor_.cancel(*request.id))
        answer(request.id, "unknown_id", "no live job has this id");
      return;
    }
    if (closing_) return answer(request.id, "closing", "the server is shutting down");
    const auto id = supervisor_.submit(std::move(*request.job));
    if (id) return;
    answer(request.id, id.error().code == EAGAIN ? "busy" : "duplicate_id", id.error().message);
  }

  void answer(const std::optional<std::string>& id, std::string_view code,
              std::string_view message) {
    JsonWriter json;
    json.open('{').field("event", std::string_view("error")).field("id", id);
    json.field("error", code).field("message", message).close('}');
    printer_.write(Stream::out, HeldText(json.take() + '\n'));
  }

  Supervisor& supervisor_;
  Signals signals_;
  Printer printer_;
  std::optional<RequestReader> reader_;
  Feeder<ClientRequest> feeder_;
  bool closing_ = false;
};

class ServeCommand final : public Command {
 public:
  Usage usage() override {
    return {{"ringfence serve [options]"},
            "Takes requests on stdin and writes events to stdout, one JSON object a line.\n"
            R"(In: {"op":"submit","job":{...},"stream":false} and {"op":"cancel","id":"..."}.)"
            "\nOut: objects whose \"event\" is started, output, result or error.\n"
            "At the end of the input it finishes the jobs that it has, and exits 0.",
            {{"Control",
              {sandbox_.jobs_flag(),
               parsed_flag("queue", 0, "N",
                           "jobs that may wait before it answers busy (default: 10000)",
                           sandbox_.options.queue_limit, parse_whole)}},
             sandbox_.job_flags(),
             sandbox_.supervisor_flags()},
            R"(echo '{"op":"submit","job":{"id":"a","argv":["date"]}}' | ringfence serve)"
            "\nringfence serve -j 16 --timeout 10m < requests.jsonl"};
  }

  ServeCommand() { sandbox_.options.queue_limit = 10'000; }

  Result<Ending> run(const Arguments& arguments) override {
    if (!arguments.operands.empty()) return bad_input("serve reads stdin, and takes no file");
    RF_CHECK(sandbox_.check());
    Supervisor supervisor = RF_TRY(sandbox_.start());
    return Server(supervisor).run(sandbox_.defaults);
  }

 private:
  SandboxSettings sandbox_{false};
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<ServeCommand>(); }

}  // namespace ringfence
