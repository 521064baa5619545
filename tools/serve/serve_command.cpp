#include "core/support/json_writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/memory_reserve.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/cli/signals.hpp"
#include "tools/pipeline/feeder.hpp"
#include "tools/pipeline/printer.hpp"
#include "tools/serve/request_decoder.hpp"

namespace ringfence {
namespace {

/// Past this, events stay with the supervisor, which then pauses output and admission.
constexpr std::size_t kMostUnreadEvents = 4U << 20U;
/// Errors answer requests, so only reading no more of those can bound them.
constexpr std::size_t kMostUnreadErrors = 64U << 20U;
constexpr int kRequestsPerTurn = 64;

class Server {
 public:
  Server(Supervisor& supervisor, const Job& defaults)
      : supervisor_(supervisor), signals_(&supervisor), decoder_(defaults) {}

  Result<Ending> run() {
    const auto wake = [&supervisor = supervisor_] { supervisor.wake(); };
    RF_CHECK(printer_.start(wake));
    lines_.emplace(RF_TRY(LineReader::open("-", {.stop_fd = feeder_.stop_fd()})));
    RF_CHECK(feeder_.start([this] { return read_request(); }, wake));
    while (turn_once()) {
    }
    if (auto error = memory_shortage()) return *error;
    if (auto error = printer_.error(); error && signals_.interrupt() == 0) return *error;
    if (const auto end = feeder_.end(); end && !*end) return end->error();
    return Ending{0, signals_.interrupt()};
  }

 private:
  /// On the input's thread, so that parsing a large request costs the loop nothing.
  Result<std::optional<ClientRequest>> read_request() {
    while (const auto line = RF_TRY(lines_->next())) {
      if (!trim(line->text).empty()) return std::optional(decoder_.decode(*line));
    }
    return std::optional<ClientRequest>();
  }

  bool turn_once() {
    signals_.deliver();
    const bool interrupted = signals_.interrupt() != 0;
    if ((interrupted || printer_.error() || memory_shortage()) && !std::exchange(closing_, true)) {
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
  std::optional<LineReader> lines_;
  RequestDecoder decoder_;
  Feeder<ClientRequest> feeder_;
  bool closing_ = false;
};

class ServeCommand final : public Command {
 public:
  Usage usage() override {
    return {
        {"ringfence serve [options]"},
        "Takes requests on stdin and writes events to stdout, one JSON object a line.\n"
        R"(In: {"op":"submit","job":{...},"stream":false} and {"op":"cancel","id":"..."}.)"
        "\nOut: objects whose \"event\" is started, output, result or error.\n"
        "At the end of the input it finishes the jobs that it has, and exits 0.",
        {{"Control",
          {sandbox_.jobs_flag(),
           parsed_flag("queue", 0, "N",
                       "jobs that may wait before it answers busy (default: 10000)",
                       sandbox_.options.queue_limit, parse_whole),
           parsed_flag("queue-bytes", 0, "SIZE", "and the most that they may hold (default: 256M)",
                       sandbox_.options.queue_bytes, parse_size)}},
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
    return Server(supervisor, sandbox_.defaults).run();
  }

 private:
  SandboxSettings sandbox_{false};
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<ServeCommand>(); }

}  // namespace ringfence
