#include "tools/pipeline/feeder.hpp"
#include "tools/serve/conversation.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {
namespace {

/// With this much unwritten, events stay with the supervisor, which pauses output and admission.
constexpr std::size_t kMostUnreadEvents = 4U << 20U;
/// With this many bytes unwritten, we stop reading requests, as nothing else bounds error answers.
constexpr std::size_t kMostUnreadErrors = 64U << 20U;
constexpr int kStreamSteps = 64;

class StreamServer {
 public:
  explicit StreamServer(Service& service)
      : service_(service), printer_(service.printer()), conversation_(service, [] {}) {}

  Status run() {
    lines_.emplace(RF_TRY(LineReader::open("-", {.stop_fd = feeder_.stop_fd()})));
    RF_CHECK(feeder_.start([this] { return read_request(); },
                           [&supervisor = service_.supervisor()] { supervisor.wake(); }));
    while (iterate()) {
    }
    if (conversation_.awaits_exit())
      printer_.write(Stream::out, HeldText(closed_event(!service_.is_closing())));
    return feeder_.end().value_or(Ok{});
  }

 private:
  /// Runs on the feeder's thread, so that parsing a large request does not delay the loop.
  Result<std::optional<ClientRequest>> read_request() {
    while (const auto line = RF_TRY(lines_->next())) {
      if (!trim(line->text).empty())
        return std::optional(decode_request(*line, service_.settings()->sandbox.defaults, json_));
    }
    return std::optional<ClientRequest>();
  }

  bool iterate() {
    if (service_.handle_signals_and_faults()) feeder_.stop();
    pass_events_on();
    const bool more_requests = take_requests();
    if (!held_ && feeder_.end() && !std::exchange(has_ended_, true))
      conversation_.client().close_all_inputs();
    if (!held_ && !conversation_.has_jobs() && (has_ended_ || service_.is_draining())) return false;
    const bool can_go_on =
        more_requests || conversation_.can_go_on() ||
        (conversation_.has_event() && !printer_.backlog_exceeds(kMostUnreadEvents));
    service_.wait(can_go_on ? std::optional(Duration::zero()) : std::nullopt);
    return true;
  }

  void pass_events_on() {
    if (std::string lines = conversation_.drained_events(); !lines.empty())
      printer_.write(Stream::out, HeldText(std::move(lines)));
    for (int passed = 0; passed < kStreamSteps && !printer_.backlog_exceeds(kMostUnreadEvents);
         ++passed) {
      auto event = conversation_.next_event();
      if (!event) return;
      printer_.write(Stream::out, HeldText(std::move(event->line)));
    }
  }

  /// Returns true if it should be called again at once.
  bool take_requests() {
    for (int taken = 0; taken < kStreamSteps; ++taken) {
      if (!held_ && !printer_.backlog_exceeds(kMostUnreadErrors)) held_ = feeder_.take();
      auto answer = held_ ? conversation_.handle(*held_) : std::nullopt;
      if (!answer) return taken > 0;
      discard_request(held_);
      if (!answer->empty()) printer_.write(Stream::out, HeldText(std::move(*answer)));
    }
    return true;
  }

  Service& service_;
  Printer& printer_;
  Conversation conversation_;
  std::optional<LineReader> lines_;
  JsonReader json_{kMostRequestValues};
  std::optional<ClientRequest> held_;
  bool has_ended_ = false;
  Feeder<ClientRequest> feeder_;
};

}  // namespace

Status serve_streams(Service& service) { return StreamServer(service).run(); }

}  // namespace ringfence
